//go:build linux

package run

import (
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

const lastSignal = 64

// signalSet is the kernel's.
type signalSet uint64

const allSignals = ^signalSet(0)

func setOf(members ...syscall.Signal) (set signalSet) {
	for _, s := range members {
		set |= 1 << (s - 1)
	}
	return set
}

func (set signalSet) has(s syscall.Signal) bool { return set&setOf(s) != 0 }

// action is the kernel's struct sigaction.
type action struct {
	handler, flags, restorer uintptr
	mask                     signalSet
}

// ignore is SIG_IGN. The zero action is the default one.
const ignore = 1

// setAction returns the former action. With nil it changes nothing.
//
//go:nosplit
//go:norace
func setAction(s syscall.Signal, a *action) (former action) {
	// It fails only for SIGKILL and SIGSTOP.
	_, _, _ = syscall.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(s), uintptr(unsafe.Pointer(a)), uintptr(unsafe.Pointer(&former)), 8, 0, 0)
	return former
}

// changeMask returns the calling thread's former mask.
//
//go:nosplit
//go:norace
func changeMask(how uintptr, set signalSet) (former signalSet) {
	_, _, _ = syscall.RawSyscall6(unix.SYS_RT_SIGPROCMASK, how, uintptr(unsafe.Pointer(&set)), uintptr(unsafe.Pointer(&former)), 8, 0, 0)
	return former
}

// raise has a signal take its default action on this process. If that is to stop, it returns once the process is continued.
func raise(s syscall.Signal) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	former, mask := setAction(s, new(action)), changeMask(unix.SIG_UNBLOCK, setOf(s))
	_ = unix.Tgkill(os.Getpid(), unix.Gettid(), s) // a thread may always signal itself
	changeMask(unix.SIG_SETMASK, mask)
	setAction(s, &former)
}
