//go:build linux

package gather

import (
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
	"github.com/jobcrash/jobcrash/internal/corefile"
	"github.com/jobcrash/jobcrash/internal/journal"
	"github.com/jobcrash/jobcrash/internal/mpi"
	"github.com/jobcrash/jobcrash/internal/recording"
	"github.com/jobcrash/jobcrash/internal/slurm"
)

// fileClockSkew is how far a file server's clock may be behind the node's.
const fileClockSkew = time.Minute

// core is a core file of one of this job's processes on this node.
type core struct {
	*corefile.Core
	path      string
	file      *os.File
	info      fs.FileInfo
	args, env []string
	step      *journal.Step
	task      *journal.Task // if the process was a task itself

	recorded *recording.Process // if the recorder saw it die

	process int          // its index in the part
	item    archive.Item // "" if it is not kept
}

// findCores returns the job's cores, oldest first. Their files stay open, so
// that what is sealed is what was matched.
func (g *gatherer) findCores() []*core {
	pattern := g.Node.CorePattern
	if strings.HasPrefix(pattern, "|") || strings.HasPrefix(pattern, "@") {
		return nil
	}
	glob := coreGlob(pattern, readProc("sys/kernel/core_uses_pid") != "0",
		strconv.Itoa(int(g.Job.UID)), readProc("sys/kernel/hostname"))
	dirs := []string{"/"}
	if !strings.HasPrefix(glob, "/") {
		dirs = g.workingDirs()
	}
	var cores []*core
	for _, dir := range dirs {
		expand(dir, strings.Split(glob, "/"), func(path string) {
			c := g.openCore(path)
			if c != nil && !slices.ContainsFunc(cores, func(o *core) bool { return os.SameFile(o.info, c.info) }) {
				cores = append(cores, c)
			}
		}, func(dir string, err error) {
			g.AddGap("", "%s could not be searched for cores: %v", dir, err)
		})
	}
	slices.SortStableFunc(cores, func(a, b *core) int { return a.info.ModTime().Compare(b.info.ModTime()) })
	return cores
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
			dirs[p.Dir] = true
		}
	}
	delete(dirs, "")
	return slices.Sorted(maps.Keys(dirs))
}

// openCore returns nil unless path is a core of this job on this node.
func (g *gatherer) openCore(path string) *core {
	plausible := func(info fs.FileInfo) bool {
		return info.Mode().IsRegular() && info.Sys().(*syscall.Stat_t).Uid == g.Job.UID &&
			info.ModTime().After(g.Start.Add(-fileClockSkew))
	}
	if info, err := os.Lstat(path); err != nil || !plausible(info) {
		return nil
	}
	c := &core{path: path}
	var err error
	if c.file, c.info, err = openRegular(path); err != nil {
		return nil
	}
	if c.Core, err = corefile.Open(c.file, c.info.Size()); err == nil && !c.Secure && plausible(c.info) {
		c.args, c.env, _ = c.Strings() // a core that was cut short has none
		if g.match(c) {
			return c
		}
	} else if err != nil && !errors.Is(err, corefile.ErrNotCore) {
		g.AddGap("", "%s may be a core of this job, but is unreadable and was left alone: %v", path, err)
	}
	c.file.Close()
	return nil
}

// match finds the step that a core came from. Other jobs and nodes write to the
// same directory, and identical nodes hand out the same pids, so the environment
// in the core decides, and ancestry only where that is silent.
func (g *gatherer) match(c *core) bool {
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
			c.recorded, c.step = p, g.namedStep(p.Step)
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
	return job == "" || env("SLURM_RESTART_COUNT") == reported(c.step).Restarts
}

func (g *gatherer) isThisNode(name string) bool {
	name = slurm.ShortHost(name)
	return name == slurm.ShortHost(g.Node.Name) || name == slurm.ShortHost(readProc("sys/kernel/hostname"))
}

// ancestor returns the step whose task the process was, or descended from.
func (g *gatherer) ancestor(c *core) (*journal.Step, *journal.Task) {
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
