//go:build linux

package control

import (
	"errors"

	"github.com/jobcrash/jobcrash/internal/capture/journal"
	"github.com/jobcrash/jobcrash/internal/linux/cgroup"
)

const groupName = "recorder.cgroup"

// NoteGroup says which cgroup the recorder makes for the job: later steps start
// in it, and the epilog removes it if the recorder was killed.
func NoteGroup(jobDir string, g cgroup.Group) error { return journal.WriteNote(jobDir, groupName, g) }

// Group returns what NoteGroup was told, if anything.
func Group(jobDir string) (g cgroup.Group, ok bool) {
	err := journal.ReadNote(jobDir, groupName, &g)
	return g, err == nil
}

func moveTask(jobDir string, pid int) error {
	own, ok := Group(jobDir)
	if !ok {
		return errors.New("the recorder has not noted its cgroup")
	}
	return own.Add(pid)
}
