package perf

import "golang.org/x/sys/unix"

// A bell is a ring that nobody reads, and that only wakes the copier. It rings at an exec, and after
// some twenty new threads, for which the other rings may have to grow, or a few new mappings.
//
// Each wake-up interrupts the job's CPU, whether or not the copier waits for it, and in a virtual machine
// that takes as long as creating a thread. A ring's watermark is fixed, but a bell can be muted.
type bell struct {
	mappedEvent
	muted bool
}

func openBell(cpu int) (*bell, error) {
	const forkRecord = 32
	attr := newRingAttr(20 * forkRecord)
	m, err := openMapped(attr, cpu, unix.Getpagesize(), overwritten)
	return &bell{mappedEvent: m}, err
}

// mute reports whether that is a change.
func (b *bell) mute(muted bool) bool {
	if b == nil || b.muted == muted {
		return false
	}
	b.muted = muted
	_ = unix.IoctlSetInt(b.fd, unix.PERF_EVENT_IOC_PAUSE_OUTPUT, map[bool]int{true: 1}[muted]) // fails only without a ring
	return true
}
