//go:build linux

package cgroup

import (
	"strings"

	"github.com/jobcrash/jobcrash/internal/linux/procfs"
)

// IsStopped reports whether a signal or a debugger has stopped a process, or its group is frozen, as when Slurm suspends a job.
func (m Mounts) IsStopped(pid int) bool {
	if state := procfs.ReadStatus(pid).State(); state == 'T' || state == 't' {
		return true
	}
	groups, _ := m.Of(pid) // it may have ended
	g, ok := groups.With("freezer")
	if ok && g.Unified() {
		return g.counter("cgroup.events", "frozen") == 1
	}
	state, _ := g.read("freezer.state") // the root has no such file
	return ok && strings.HasPrefix(state, "FR")
}
