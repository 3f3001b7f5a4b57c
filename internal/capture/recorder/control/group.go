//go:build linux

package control

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/jobcrash/jobcrash/internal/capture/journal"
	"github.com/jobcrash/jobcrash/internal/linux/cgroup"
)

const groupName = "recorder.cgroup"

// NoteGroup says which cgroup jobcrash makes for the job: its steps start
// in it, and the epilog removes it if the recorder was killed.
func NoteGroup(jobDir string, g cgroup.Group) error { return journal.WriteNote(jobDir, groupName, g) }

// Group returns what NoteGroup was told, if anything.
func Group(jobDir string) (g cgroup.Group, ok bool) {
	err := journal.ReadNote(jobDir, groupName, &g)
	return g, err == nil
}

// GroupFor returns the job's cgroup for a process that is in present. It makes one below that, unless the job has one there.
func GroupFor(jobDir string, present cgroup.Group) (cgroup.Group, error) {
	if made, ok := Group(jobDir); ok && (made.At("..").Dir() == present.Dir() || made.Dir() == present.Dir()) {
		if _, err := os.Stat(made.Dir()); err == nil {
			return made, nil
		}
	}
	own := present.At(fmt.Sprintf("jobcrash.%s.%08x", filepath.Base(jobDir), rand.Uint32()))
	if err := NoteGroup(jobDir, own); err != nil {
		return own, err
	}
	return own, own.Make()
}

// RemoveGroup removes the job's cgroup, if jobcrash has made one.
func RemoveGroup(jobDir string) error {
	if own, ok := Group(jobDir); ok {
		return own.Remove()
	}
	return nil
}

// makeGroupEarly lets the first step's tasks start in the job's cgroup. Moving them there would take an RCU grace period.
func makeGroupEarly(jobDir string) {
	groups, _ := cgroup.Of(os.Getpid())
	if present, ok := groups.With("perf_event"); ok && present.ChildTakesThreads() {
		_, _ = GroupFor(jobDir, present) // the recorder tries again, and reports a failure
	}
}

func moveTask(jobDir string, pid int) error {
	own, ok := Group(jobDir)
	if !ok {
		return errors.New("the recorder has not noted its cgroup")
	}
	return own.Add(pid)
}
