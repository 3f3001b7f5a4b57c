//go:build linux

package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
)

// The groups of jobcrash's own processes. They have no limits, and are never removed.
const ownName = "jobcrash"

// Weight is a value of cpu.weight. Under v2, jobcrash has a group for each.
type Weight int

// The weights. Slurm's jobs together have the ordinary one.
const (
	Ordinary Weight = 100
	Low      Weight = 10
	Lowest   Weight = 1
)

func (w Weight) groupName() string {
	switch w {
	case Low:
		return ownName + "-overdue"
	case Lowest:
		return ownName + "-background"
	}
	return ownName
}

// LeaveSlurm moves this process from the groups of slurmd or of a job into jobcrash's own.
// MemSpecLimit confines slurmd's groups, a restart of slurmd may empty them, and Slurm
// cannot remove a job's while a process is in it.
func LeaveSlurm() (err error) {
	// slurmstepd hides from the OOM killer, and its children would too.
	if score, _ := os.ReadFile("/proc/self/oom_score_adj"); strings.HasPrefix(string(score), "-") {
		_ = os.WriteFile("/proc/self/oom_score_adj", []byte("0"), 0) // anyone may raise it
	}
	mounts := ReadMounts()
	groups, err := mounts.Of(os.Getpid())
	ofInit, _ := mounts.Of(1) // without them, the process stays
	for _, g := range groups {
		i := slices.IndexFunc(ofInit, func(other Group) bool { return other.Mount == g.Mount })
		if i < 0 {
			continue
		}
		if to, ok := g.refuge(ofInit[i]); ok {
			err = errors.Join(err, to.join(os.Getpid()))
		}
	}
	return err
}

// refuge returns where a process goes from g. It stays below whatever it shares with
// process 1, so that it never leaves a container.
func (g Group) refuge(ofInit Group) (Group, bool) {
	top := g
	for !strings.HasPrefix(ofInit.Path+"/", strings.TrimSuffix(top.Path, "/")+"/") {
		top = top.At("..")
	}
	switch {
	case top.Path == g.Path, top.isOfJob():
		return g, false
	case slices.Contains(g.Controllers, "cpuset") && !g.isOfJob():
		return g, false // the site may keep its daemons on CPUs of their own
	case !g.Unified() && !slices.Contains(g.Controllers, "memory") && !strings.HasPrefix(g.Controllers[0], "name="):
		return top, true // a new cpu group would outweigh any nice value, and a new cpuset has no CPUs
	}
	return top.At(ownName), g.Path != top.At(ownName).Path
}

func (g Group) isOfJob() bool {
	return strings.Contains(g.Path, "/job_") || strings.Contains(g.Path, "slurmstepd.scope/")
}

func (g Group) join(pid int) error {
	err := os.Mkdir(g.Dir(), 0o755)
	if err == nil || errors.Is(err, fs.ErrExist) {
		err = g.Add(pid)
	}
	if err != nil {
		return fmt.Errorf("move to the cgroup %s: %w", g.Dir(), err)
	}
	return nil
}

// Weigh gives a process in one of jobcrash's own groups a share of the CPUs. Its nice
// value counts only within its group, which under v2 weighs as much as all jobs together.
func Weigh(pid int, w Weight) error {
	groups, err := Of(pid)
	g, _ := groups.With("cpu")
	name := path.Base(g.Path)
	isOwn := name == ownName || name == Low.groupName() || name == Lowest.groupName()
	if _, unweighted := g.read("cpu.weight"); unweighted != nil || !isOwn || name == w.groupName() {
		return err
	}
	g = g.At("../" + w.groupName())
	if err := g.join(pid); err != nil || w == Ordinary {
		return err
	}
	if w == Lowest && g.write("cpu.idle", "1") == nil { // from Linux 5.15
		return nil
	}
	return g.write("cpu.weight", fmt.Sprint(w))
}
