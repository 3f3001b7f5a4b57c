//go:build linux

package run

import (
	"os"
	"syscall"
	"time"
	"unsafe"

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
	// Go has no way to restore the default action. A core of the front would overwrite the command's.
	var defaultAction [4]uint64
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(r.Status.Signal()), uintptr(unsafe.Pointer(&defaultAction)), 0, 8, 0, 0)
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
	_ = unix.Kill(os.Getpid(), r.Status.Signal())
	time.Sleep(time.Second)
	os.Exit(128 + int(r.Status.Signal()))
}
