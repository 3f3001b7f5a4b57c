package launch

import (
	"testing"
	"time"

	"github.com/jobcrash/jobcrash/archive"
)

func TestTrailEndsInAForgedPart(t *testing.T) {
	part := new(archive.Part)
	// Each shell is listed twice, and the first is its own parent.
	for i := range 400 {
		pid := 1 + i/2
		part.Processes = append(part.Processes, archive.Process{
			PID: pid, Parent: max(pid-1, 1), Start: time.Unix(int64(pid+1-i%2), 0), Executable: "/bin/bash", Modules: archive.None, Exit: &archive.Exit{Status: 1 << 8},
		})
	}
	if trail := NewNode(part).Trail(&part.Processes[1]); len(trail) != 1 {
		t.Errorf("a subshell was taken for a command: %d", len(trail))
	}
}
