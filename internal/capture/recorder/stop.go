//go:build linux

package recorder

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jobcrash/jobcrash/internal/capture/recorder/control"
	"github.com/jobcrash/jobcrash/internal/linux/procfs"
)

// stopTimeout leaves the epilog, which holds a node for 4 s, time to hand the job on.
const stopTimeout = 2500 * time.Millisecond

// Stop ends the job's recorder, if it has one, and returns once its files are
// final. It kills one that does not answer.
func Stop(jobDir string) error {
	_, err := control.Call(jobDir, control.Request{Stop: true}, time.Now().Add(stopTimeout))
	if errors.Is(err, control.ErrAbsent) {
		err = nil
	} else if err != nil {
		err = errors.Join(err, control.Kill(jobDir))
	}
	// The recorder does this too, but it may be killed at any time, also after its answer.
	return errors.Join(err, control.RemoveGroup(jobDir))
}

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
