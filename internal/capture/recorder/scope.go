//go:build linux

package recorder

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"github.com/jobcrash/jobcrash/internal/capture/recorder/control"
	"github.com/jobcrash/jobcrash/internal/linux/cgroup"
	"github.com/jobcrash/jobcrash/internal/linux/perf"
)

// scope is the cgroups that are watched: Slurm's own for the job where Slurm
// manages the perf_event hierarchy, and else one that the recorder makes.
type scope struct {
	mounts  cgroup.Mounts
	own     *cgroup.Group
	watched map[string]*watched
}

type watched struct {
	inode  uint64
	cpus   []int
	events perf.Watch
}

// cover sees to it that a task is in a cgroup that is watched.
func (s *scope) cover(session *perf.Session, jobDir string, task control.Caller) (err error) {
	if s.watched == nil {
		s.mounts, s.watched = cgroup.ReadMounts(), map[string]*watched{}
	}
	groups, err := s.mounts.Of(task.PID)
	if err != nil {
		return err
	}
	present, ok := groups.With("perf_event")
	if !ok {
		return errors.New("no cgroup hierarchy with the perf_event controller is mounted")
	}
	cpus, err := jobCPUs(groups, task.Step)
	if err != nil {
		return err
	}
	if !task.Waits() {
		return errors.New("the step has gone on without the recorder")
	}
	if step, ok := present.Step(task.Step); ok && s.apart(present, task.Stepd) {
		return s.watch(session, step.At("..").Dir(), cpus)
	}
	if s.own == nil {
		own, err := control.GroupFor(jobDir, present)
		if err != nil {
			return err
		}
		s.own = &own
	}
	switch present.Path {
	case s.own.Path:
		return s.watch(session, s.own.Dir(), cpus)
	case s.own.At("..").Path:
		// Each waits for an RCU grace period, and one can serve both.
		if err := task.AskToMove(); err != nil {
			return err
		}
		return s.watch(session, s.own.Dir(), cpus)
	}
	return fmt.Errorf("step %s runs in cgroup %s, which is neither Slurm's nor that of the job's first step", task.Step, present.Path)
}

// apart reports whether Slurm has put a task in a group of its own. If not, any
// step in the path is that of an outer Slurm, in whose job this one runs.
func (s *scope) apart(task cgroup.Group, stepd int) bool {
	groups, _ := s.mounts.Of(stepd)
	g, _ := groups.With("perf_event")
	return g.Path != task.Path
}

// jobCPUs leaves out those that Slurm keeps the job from, so that a node's small
// jobs do not each have rings on all of them.
func jobCPUs(groups cgroup.Groups, step string) ([]int, error) {
	cpuset, _ := groups.With("cpuset")
	if own, ok := cpuset.Step(step); ok {
		if cpus := own.At("..").CPUs(); cpus != nil {
			return cpus, nil
		}
	}
	return cgroup.OnlineCPUs()
}

func (s *scope) watch(session *perf.Session, dir string, cpus []int) error {
	info, err := os.Stat(dir)
	if err != nil {
		return err
	}
	// Slurm removes a job's cgroup whenever no step runs, and makes it again.
	w, inode := s.watched[dir], info.Sys().(*syscall.Stat_t).Ino
	if w == nil || w.inode != inode {
		if w != nil {
			// Last, since closing holds a lock that opening needs.
			defer func(old perf.Watch) { go old.Close() }(w.events)
		}
		w = &watched{inode: inode}
		s.watched[dir] = w
	}
	if cpus = slices.DeleteFunc(cpus, func(cpu int) bool { return slices.Contains(w.cpus, cpu) }); len(cpus) == 0 {
		return nil
	}
	events, err := session.Watch(dir, cpus)
	if err == nil {
		w.cpus, w.events = append(w.cpus, cpus...), append(w.events, events...)
	}
	return err
}
