//go:build linux

package corepipe

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"slices"
	"syscall"

	"github.com/jobcrash/jobcrash/internal/capture/journal"
	"github.com/jobcrash/jobcrash/internal/capture/recorder/control"
	"github.com/jobcrash/jobcrash/internal/capture/spool"
	"github.com/jobcrash/jobcrash/internal/linux/cgroup"
	"github.com/jobcrash/jobcrash/internal/linux/procfs"
)

const maxAncestors = 1024

// owner is the step of a running job that a process belongs to.
type owner struct {
	dir  string // the job's, in the spool
	step journal.Step
}

// findOwner returns nil for a process outside its user's jobs, or in a step that
// opted out. It goes by what the kernel knows, never by the environment.
func findOwner(s spool.Spool, c *crash) (*owner, error) {
	dirs, err := s.JobDirs()
	var steps []owner
	for _, dir := range dirs {
		for _, step := range journal.Read(dir).Steps {
			if step.UID == c.uid && !step.Off {
				steps = append(steps, owner{dir, step})
			}
		}
	}
	if len(steps) == 0 {
		return nil, err
	}
	if o := byAncestry(steps, c); o != nil {
		return o, nil
	}
	return byCgroup(steps, c)
}

func byAncestry(steps []owner, c *crash) *owner {
	pid, stat := c.pid, c.stat
	for range maxAncestors {
		for i, o := range steps {
			if slices.ContainsFunc(o.step.Tasks, func(t journal.Task) bool { return t.PID == pid && t.Born == stat.Born }) {
				return &steps[i]
			}
		}
		parent, err := procfs.ReadStat(stat.Parent)
		if err != nil || parent.Born > stat.Born {
			break // the top of the tree, or a pid that has just been reused
		}
		pid, stat = stat.Parent, parent
	}
	return nil
}

// byCgroup places a process whose parents have ended, or that was adopted.
func byCgroup(steps []owner, c *crash) (*owner, error) {
	groups, err := cgroup.Of(c.pid)
	if _, gone := os.Stat(c.path("status")); gone != nil {
		return nil, fmt.Errorf("process %d is gone", c.pid)
	} else if err != nil {
		return nil, err
	}
	var inJob *owner
	for i, o := range steps {
		recorded, hasGroup := control.Group(o.dir)
		for _, g := range groups {
			if step, ok := g.Step(o.step.Step); ok && isJobGroup(step.At(".."), o.step) {
				return &steps[i], nil
			}
			// The recorder's group holds all steps that did not opt out.
			if hasGroup && g.Dir() == recorded.Dir() && (inJob == nil || o.step.Session == c.stat.Session) {
				inJob = &steps[i]
			}
		}
	}
	return inJob, nil
}

// isJobGroup is false of a look-alike that a user made in a delegated subtree.
func isJobGroup(g cgroup.Group, step journal.Step) bool {
	info, err := os.Stat(g.Dir())
	return err == nil && info.Sys().(*syscall.Stat_t).Uid == 0 && path.Base(g.Path) == cmp.Or(step.SLUID, fmt.Sprint("job_", step.Job))
}
