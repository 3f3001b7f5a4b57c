//go:build linux

package gather

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/corepattern"
	"github.com/jobcrash/jobcrash/internal/capture/corepipe"
	"github.com/jobcrash/jobcrash/internal/capture/journal"
	"github.com/jobcrash/jobcrash/internal/capture/observation"
	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
	"github.com/jobcrash/jobcrash/internal/stack/corefile"
)

// fileClockSkew is how far a file server's clock may be behind the node's.
const fileClockSkew = time.Minute

// maxDirEntries bounds the names looked at in one directory.
const maxDirEntries = 2_000_000

// pipedSources takes a file for each of the request's entries that names one. Whatever
// the pattern is now, it may have been the handler during the job.
func (g *gatherer) pipedSources(piped []*os.File) (sources []*source) {
	for i, e := range g.request.Piped {
		if e.File == "" {
			g.noteLoss(e.PID, isDropped, &e.Cut)
			continue
		}
		sources, piped = append(sources, &source{piped: &g.request.Piped[i], file: piped[0]}), piped[1:]
	}
	return sources
}

// findSources returns the files that may be the job's cores, oldest first.
func (g *gatherer) findSources() []*source {
	switch pattern := g.Node.CorePattern; corepattern.KindOf(pattern) {
	case corepattern.Systemd:
		return g.systemdSources()
	case corepattern.File:
		glob := g.coreFiles().Glob(0)
		dirs, globs := []string{"/"}, []string{glob}
		if !strings.HasPrefix(glob, "/") {
			dirs = g.workingDirs()
			// Where one died before it was asked for its directory, that is most often a level below.
			if slices.ContainsFunc(g.recorded, func(p *observation.Process) bool { return diedDumping(p) && p.CPUs == "" }) {
				globs = append(globs, "*/"+glob)
			}
		}
		return g.search(dirs, globs, func(info fs.FileInfo) bool { return info.Sys().(*syscall.Stat_t).Uid == g.Job.UID })
	}
	return nil
}

func (g *gatherer) coreFiles() corepattern.Files {
	files := corepattern.ReadFiles(g.Job.UID)
	files.Pattern = g.Node.CorePattern
	return files
}

// search returns the files written during the job that match a glob and are plausible.
func (g *gatherer) search(dirs, globs []string, plausible func(fs.FileInfo) bool) (sources []*source) {
	seen := map[[2]uint64]bool{}
	found := func(path string) {
		info, err := os.Lstat(path)
		if err != nil || !info.Mode().IsRegular() || !info.ModTime().After(g.Start.Add(-fileClockSkew)) || !plausible(info) {
			return
		}
		stat := info.Sys().(*syscall.Stat_t)
		if id := [2]uint64{stat.Dev, stat.Ino}; !seen[id] {
			seen[id], sources = true, append(sources, &source{path: path, info: info})
		}
	}
	failed := func(dir string, err error) { g.AddGap("", "%s could not be searched for cores: %v", dir, err) }
	for _, dir := range dirs {
		for _, glob := range globs {
			corepattern.Search{MaxEntries: maxDirEntries, Found: found, Failed: failed}.Run(dir, glob)
		}
	}
	slices.SortStableFunc(sources, func(a, b *source) int { return a.info.ModTime().Compare(b.info.ModTime()) })
	return sources
}

func (g *gatherer) workingDirs() []string {
	dirs := map[string]bool{g.Job.Dir: true}
	for _, s := range g.request.Journal.Steps {
		for _, t := range s.Tasks {
			if t.Exit != nil {
				dirs[string(t.Exit.Dir)] = true
			}
		}
	}
	for _, p := range g.recorded {
		if diedDumping(p) {
			// One that died at once was never asked where it is, but its shell knew.
			dirs[p.Dir], dirs[getenv(p.Env)("PWD")] = true, true
		}
	}
	delete(dirs, "")
	return slices.Sorted(maps.Keys(dirs))
}

// addCores adds to the part those sources that are cores of this job on this node.
func (g *gatherer) addCores(sources []*source) (cores []*core) {
	for _, s := range sources {
		switch c, err := g.readCore(s, cores); {
		case c != nil:
			cores = append(cores, c)
		case err != nil && s.piped != nil:
			g.noteLoss(s.piped.PID, isDropped, &corepipe.Cut{Reason: err.Error()})
		case err != nil && !errors.Is(err, corefile.ErrNotCore) && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, fs.ErrNotExist):
			g.AddGap("", "%s may be a core of this job, but is unreadable and was left alone: %v", s.path, err)
		}
	}
	return cores
}

// readCore returns nil for a core that is not the job's, or is a copy of an earlier one.
func (g *gatherer) readCore(s *source, earlier []*core) (*core, error) {
	content, err := s.open()
	if err != nil {
		return nil, err
	}
	defer content.Close()
	file, err := corefile.Open(content, content.size)
	if err != nil || file.Secure {
		return nil, err
	}
	c := &openCore{Core: file, core: &core{source: s, pid: file.PID, command: file.Command, cost: content.cost}}
	c.args, c.env, _ = c.Strings() // a core that was cut short has none
	if s.piped != nil {
		c.Snapshot.Taken = s.piped.Time
		if !g.place(c.core) {
			return nil, errors.New("its step left no record")
		}
	} else if c.Snapshot.Taken = s.info.ModTime(); !g.match(c) {
		return nil, nil
	} else if twin := twinOf(c.core, earlier); twin != nil {
		if g.coreFiles().Names(s.path, c.pid) {
			twin.source = s // the original, which may be ours to remove
		}
		return nil, nil
	}
	g.addCore(c)
	return c.core, nil
}

func twinOf(c *core, earlier []*core) *core {
	for _, e := range earlier {
		if e.piped == nil && e.pid == c.pid && e.recorded == c.recorded && e.info.Size() == c.info.Size() {
			return e
		}
	}
	return nil
}

// place takes the handler's word for whose core it is.
func (g *gatherer) place(c *core) bool {
	c.pid, c.step = c.piped.PID, g.namedStep(c.piped.Step)
	if c.step == nil {
		return false
	}
	if i := slices.IndexFunc(c.step.Tasks, func(t journal.Task) bool { return t.PID == c.pid }); i >= 0 {
		c.task = &c.step.Tasks[i]
	}
	for _, p := range g.recorded {
		if p.PID == c.pid && !p.Start.After(c.piped.Time) {
			c.recorded = p
		}
	}
	return true
}

// match finds the step that a core came from. Other jobs and nodes write to the
// same directory, and identical nodes hand out the same pids, so the environment
// in the core decides, and ancestry only where that is silent.
func (g *gatherer) match(c *openCore) bool {
	env := getenv(c.env)
	job, node := env("SLURM_JOB_ID"), mpi.Host(env)
	// In a step that spans a heterogeneous job, every task has the leader's id.
	ours := job == strconv.Itoa(int(g.Job.ID)) || job == strconv.Itoa(int(g.request.HetLeader))
	if job != "" && !ours || node != "" && !g.isThisNode(node) {
		return false
	}
	c.step, c.task = g.ancestor(c)
	for _, p := range g.recorded {
		if p.PID == c.PID && diedDumping(p) {
			// A late step whose proxy exited 0 has no journal any more.
			c.recorded, c.step = p, cmp.Or(g.namedStep(p.Step), &journal.Step{Launch: journal.Launch{Step: p.Step}})
		}
	}
	// A complete record knows every crash on this node, so it was elsewhere.
	if c.recorded == nil && g.request.Summary.Complete && node == "" {
		return false
	}
	if c.step == nil && job != "" && node != "" {
		c.step = g.namedStep(env("SLURM_STEP_ID"))
	}
	if c.step == nil || c.step.Off {
		return false
	}
	// An earlier attempt of a requeued job may have left it.
	return job == "" || c.recorded != nil || env("SLURM_RESTART_COUNT") == reported(c.step).Restarts
}

func (g *gatherer) isThisNode(name string) bool {
	name = slurm.ShortHost(name)
	return name == slurm.ShortHost(g.Node.Name) || name == slurm.ShortHost(readProc("sys/kernel/hostname"))
}

// ancestor returns the step whose task the process was, or descended from.
func (g *gatherer) ancestor(c *openCore) (*journal.Step, *journal.Task) {
	steps := g.request.Journal.Steps
	for i := len(steps) - 1; i >= 0; i-- {
		s := &steps[i]
		for j := range s.Tasks {
			switch t := &s.Tasks[j]; {
			case t.PID == c.PID && t.Exit != nil && archive.Status(t.Exit.Status).Signal() != 0:
				return s, t
			case t.PID != c.PID && (t.PID == c.PPID || t.PID == c.ProcessGroup || t.PID == c.Session):
				return s, nil
			}
		}
		if s.Session != 0 && s.Session == c.Session && s.Session != c.PPID {
			return s, nil
		}
	}
	return nil, nil
}

// namedStep returns the step that a value of SLURM_STEP_ID names. What the script
// starts itself has none, or a number that no step has.
func (g *gatherer) namedStep(id string) *journal.Step {
	var script *journal.Step
	for i, s := range g.request.Journal.Steps {
		switch s.Step {
		case id:
			return &g.request.Journal.Steps[i]
		case slurm.BatchStep, slurm.InteractiveStep, slurm.ExternStep:
			script = &g.request.Journal.Steps[i]
		}
	}
	return script
}
