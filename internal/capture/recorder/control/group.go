//go:build linux

package control

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"github.com/jobcrash/jobcrash/internal/linux/cgroup"
)

const groupName = "recorder.cgroup"

// NoteGroup says which cgroup the recorder makes for the job: later steps start
// in it, and the epilog removes it if the recorder was killed.
func NoteGroup(jobDir string, g cgroup.Group) error {
	data, err := json.Marshal(g)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(jobDir, groupName), data, 0o600)
}

// Group returns what NoteGroup was told, if anything.
func Group(jobDir string) (g cgroup.Group, ok bool) {
	data, err := os.ReadFile(filepath.Join(jobDir, groupName))
	return g, err == nil && json.Unmarshal(data, &g) == nil
}

func moveTask(jobDir string, pid int) error {
	own, ok := Group(jobDir)
	if !ok {
		return errors.New("the recorder has not noted its cgroup")
	}
	return own.Add(pid)
}
