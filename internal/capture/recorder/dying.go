//go:build linux

package recorder

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/jobcrash/jobcrash/internal/linux/procfs"
)

// dyingTimeout is well under stopTimeout, so that the epilog still gets its answer.
const dyingTimeout = time.Second

// awaitDying gives killed threads time to run and so be sampled. Slurm does not wait
// for a process that it has lost sight of, and a busy node is slow to schedule it.
func (r *recorder) awaitDying() {
	deadline := time.Now().Add(dyingTimeout)
	for pid, p := range r.processes {
		for r.processes[pid] == p && !r.store.stalled && time.Now().Before(deadline) && (p.ending != nil || isKilled(pid)) {
			time.Sleep(5 * time.Millisecond)
			r.catchUp()
		}
	}
}

// isKilled reports whether SIGKILL is pending for a process.
func isKilled(pid int) bool {
	status := procfs.ReadStatus(pid)
	return status.HasSignal("ShdPnd", int(unix.SIGKILL)) || status.HasSignal("SigPnd", int(unix.SIGKILL))
}
