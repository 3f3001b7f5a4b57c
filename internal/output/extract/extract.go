// Package extract turns a job's evidence into plain files. It writes only inside
// the chosen folder, overwrites nothing, and makes nothing executable.
package extract

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/output/render"
	"github.com/jobcrash/jobcrash/internal/storage/jobdata"
	"github.com/jobcrash/jobcrash/internal/storage/storekey"
)

// Folder is a directory being filled from one job.
type Folder struct {
	root    *os.Root
	job     *jobdata.Job
	files   map[archive.Item]string // where each was first written
	sources map[string]bool         // the paths of those that were written, as frames have them
}

// Create opens dir, which must be empty or missing.
func Create(dir string, job *jobdata.Job) (*Folder, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	if entries, err := os.ReadDir(dir); err != nil {
		return nil, err
	} else if len(entries) > 0 {
		return nil, fmt.Errorf("%s is not empty; name a new folder", dir)
	}
	root, err := os.OpenRoot(dir)
	return &Folder{root: root, job: job, files: map[archive.Item]string{}, sources: map[string]bool{}}, err
}

// Close releases the directory.
func (f *Folder) Close() error { return f.root.Close() }

// All writes everything. One damaged item does not keep the others from being written.
func (f *Folder) All() error {
	report := analysis.Analyze(f.job)
	_, err := f.Sources()
	errs := []error{err, f.text("report.txt", func(w io.Writer) { render.Report(w, report) })}
	// Wrappers and launchers claim a rank too, so the report's word is taken.
	ranks := map[*archive.Process]*launch.Rank{}
	for _, r := range report.Ranks {
		ranks[r.Process()] = r
	}
	for _, p := range report.Nodes {
		node := path.Join("nodes", storekey.Clean(p.Node.Name))
		roots, err := f.roots(node, p)
		errs = append(errs, f.texts(node, p.Part), err)
		for i := range p.Processes() {
			proc := &p.Processes()[i]
			name := storekey.Clean(path.Base(proc.Executable))
			if r := ranks[proc]; r != nil && r.Rank >= 0 {
				name = fmt.Sprintf("rank%d", r.Rank)
			}
			errs = append(errs, f.process(node, roots[proc.Modules], fmt.Sprintf("%s.pid%d", name, proc.PID), p, proc, ranks[proc]))
		}
	}
	return errors.Join(errs...)
}

func (f *Folder) texts(node string, p *archive.Part) error {
	if len(p.Steps) == 0 && p.Node.Kernel == "" {
		return nil // a late part, which holds only gaps
	}
	errs := []error{f.text(path.Join(node, "node.txt"), func(w io.Writer) { render.Node(w, p) })}
	for _, s := range p.Steps {
		errs = append(errs, f.environment(path.Join(node, "step-"+storekey.Clean(s.ID)+".env"), p, s.Env))
	}
	for _, t := range p.Texts {
		name := "script.txt"
		if t.Kind != archive.TextScript || t.Path != "" {
			name = path.Join(node, storekey.Clean(t.Kind), storekey.Clean(path.Base(t.Path)))
		}
		errs = append(errs, f.text(name, func(w io.Writer) {
			fmt.Fprintf(w, "%s", t.Head)
			if left := t.Size - int64(len(t.Head)+len(t.Tail)); left > 0 {
				fmt.Fprintf(w, "\n[jobcrash: at least %d bytes left out]\n", left)
			}
			fmt.Fprintf(w, "%s", t.Tail)
		}))
	}
	return errors.Join(errs...)
}

func (f *Folder) process(node, root, name string, p *launch.Node, proc *archive.Process, r *launch.Rank) error {
	errs := []error{
		f.text(path.Join(node, name+".stacks"), func(w io.Writer) { render.Process(w, p, proc) }),
		f.environment(path.Join(node, name+".env"), p.Part, proc.Env),
	}
	for _, s := range proc.Snapshots {
		if !f.job.Has(s.Core) {
			continue
		}
		t := &Target{Root: root, Core: f.freeName(path.Join("cores", path.Base(node)+"."+name), ".core")}
		t.Sources, t.OnlySources = len(f.sources) > 0, len(f.sources) > 0 // the folder may be moved to any machine
		err := f.Core(t.Core, s.Core)
		if err == nil {
			err = f.commandFile(t, proc, r, &s)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func (f *Folder) environment(name string, p *archive.Part, e *archive.Env) error {
	if e == nil {
		return nil
	}
	return f.text(name, func(w io.Writer) { render.Environment(w, p.Environ(e)) })
}

// freeName adds a number to a stem if another file has taken the name.
func (f *Folder) freeName(stem, suffix string) string {
	free := stem + suffix
	for n := 2; f.exists(free); n++ {
		free = fmt.Sprintf("%s.%d%s", stem, n, suffix)
	}
	return free
}

func (f *Folder) text(name string, fill func(io.Writer)) error {
	return f.write(f.freeName(name, ""), func(file *os.File) error {
		w := bufio.NewWriter(file)
		fill(w)
		return w.Flush()
	})
}

func (f *Folder) exists(name string) bool {
	_, err := f.root.Lstat(name)
	return err == nil
}

// write leaves no file unless fill succeeds.
func (f *Folder) write(name string, fill func(*os.File) error) error {
	if err := f.root.MkdirAll(path.Dir(name), 0o700); err != nil {
		return err
	}
	file, err := f.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fs.FileMode(0o600))
	if err != nil {
		return err
	}
	if err := errors.Join(fill(file), file.Close()); err != nil {
		return errors.Join(fmt.Errorf("%s: %w", name, err), f.root.Remove(name))
	}
	return nil
}
