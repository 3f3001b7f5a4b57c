//go:build linux

package recorder

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jobcrash/jobcrash/internal/capture/recorder/control"
	"github.com/jobcrash/jobcrash/internal/linux/procfs"
)

const (
	// stopTimeout leaves the epilog, which holds a node for 4 s, time to hand the job on.
	stopTimeout = 2500 * time.Millisecond
	// lockName is a file on which a recorder holds a lock, so that the kernel can name it.
	lockName = "recorder.lock"
)

// Stop ends the job's recorder, if it has one, and returns once its files are
// final. It kills one that does not answer.
func Stop(jobDir string) error {
	err := control.Call(jobDir, control.Request{Stop: true}, time.Now().Add(stopTimeout))
	if err == nil {
		return nil
	}
	if errors.Is(err, control.ErrAbsent) {
		err = nil
	} else {
		err = errors.Join(err, kill(jobDir))
	}
	// A recorder that was killed cannot do this itself.
	if own, ok := control.Group(jobDir); ok {
		err = errors.Join(err, own.Remove())
	}
	return err
}

// takeLock makes this process the one that Stop kills. The lock lasts as long as the process.
func takeLock(jobDir string) error {
	// A new file, since an earlier recorder may not have finished dying.
	path := filepath.Join(jobDir, lockName)
	_ = os.Remove(path) // there is usually none
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_CREAT|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	return unix.FcntlFlock(uintptr(fd), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})
}

func kill(jobDir string) error {
	f, err := os.Open(filepath.Join(jobDir, lockName))
	if err != nil {
		return err
	}
	defer f.Close()
	holder := func() int {
		lock := unix.Flock_t{Type: unix.F_WRLCK}
		if unix.FcntlFlock(f.Fd(), unix.F_GETLK, &lock) != nil || lock.Type == unix.F_UNLCK {
			return 0
		}
		return int(lock.Pid)
	}
	pid := holder()
	if pid <= 0 {
		return nil
	}
	// The handle stays with one process, and reading the lock again shows that this is the recorder.
	process, err := os.FindProcess(pid)
	if err != nil || holder() != pid {
		return err
	}
	return errors.Join(process.Kill(), process.Release())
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
