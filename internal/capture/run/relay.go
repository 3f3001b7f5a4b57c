//go:build linux

package run

import (
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/jobcrash/jobcrash/internal/linux/procfs"
)

// relay makes the front and the command look like one process to whoever sends signals.
type relay struct {
	command int
	monitor *monitor
	// toldToStop and passedStop say what has become of stopSignals since the last SIGCONT.
	toldToStop, passedStop bool
}

// pass gives the command a signal, unless the sender has done so.
func (r *relay) pass(c *caught) {
	s := c.signal()
	if r.monitor != nil && c.code <= 0 && int(c.sender) == r.monitor.pid {
		return
	}
	toAll := r.monitor.hasToo(c)
	group, _ := unix.Getpgid(r.command)
	has := toAll && group == unix.Getpgrp()
	if stopSignals.has(s) {
		r.toldToStop, r.passedStop = true, r.passedStop || !has
	} else if s == unix.SIGCONT {
		// A stop that was passed on may have come after the group's SIGCONT.
		has, r.toldToStop, r.passedStop = has && !r.passedStop, false, false
	}
	const queued = -1 // SI_QUEUE
	// Sending fails only if the receiver is setuid.
	switch {
	case has:
	case c.code <= 0 && int(c.sender) == r.command:
		if parent := os.Getppid(); !toAll && parent > 1 { // the command has meant its parent
			_ = unix.Kill(parent, s)
		}
	case c.code == queued:
		_, _, _ = unix.Syscall(unix.SYS_RT_SIGQUEUEINFO, uintptr(r.command), uintptr(s), uintptr(unsafe.Pointer(&c.siginfo)))
	default:
		_ = unix.Kill(r.command, s)
	}
}

// stopToo stops the front as the command has stopped, so that a shell sees it.
func (r *relay) stopToo(s syscall.Signal) {
	if state := procfs.ReadStatus(r.command).State(); state != 'T' && state != 't' {
		return // it has been continued meanwhile
	}
	if watched := r.monitor.watch(true); watched || r.toldToStop {
		raise(s)
		r.monitor.watch(false)
	}
}
