//go:build linux

package run

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// Result is how one run went.
type Result struct {
	Status   syscall.WaitStatus
	TimedOut bool
	report
}

// Exit ends the front as the command ended, or with 124 after a time-out.
func (r Result) Exit() {
	if r.TimedOut {
		os.Exit(124)
	} else if !r.Status.Signaled() {
		os.Exit(r.Status.ExitStatus())
	}
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) // a core of the front would overwrite the command's
	raise(r.Status.Signal())
	os.Exit(128 + int(r.Status.Signal()))
}
