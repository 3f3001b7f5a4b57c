package perf

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Breakpoint notes whether a thread has come to an instruction. It uses one of the CPU's debug
// registers, sends no signal and switches itself off at the first hit, so the thread never notices.
type Breakpoint struct{ fd int }

// BreakpointAttr describes an enabled breakpoint on a process's own code.
func BreakpointAttr(address uint64) unix.PerfEventAttr {
	const execute = 4
	return unix.PerfEventAttr{
		Type: unix.PERF_TYPE_BREAKPOINT, Size: uint32(unsafe.Sizeof(unix.PerfEventAttr{})), Sample: 1, Wakeup: 1,
		Bits: unix.PerfBitExcludeKernel | unix.PerfBitExcludeHv, Bp_type: execute, Ext1: address, Ext2: breakpointLength,
	}
}

// SetBreakpoint needs no privilege for the caller's own processes, if kernel.perf_event_paranoid is at most 2.
func SetBreakpoint(tid int, address uint64) (*Breakpoint, error) {
	attr := BreakpointAttr(address)
	attr.Bits |= unix.PerfBitDisabled
	fd, err := unix.PerfEventOpen(&attr, tid, -1, -1, unix.PERF_FLAG_FD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("perf_event_open of a breakpoint: %w", err)
	}
	if err := unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_REFRESH, 1); err != nil {
		unix.Close(fd)
		return nil, err
	}
	return &Breakpoint{fd}, nil
}

// WasHit still answers after the thread has ended. If it cannot tell, it says yes.
func (b *Breakpoint) WasHit() bool {
	var count [8]byte
	n, _ := unix.Read(b.fd, count[:])
	return n < len(count) || count != [8]byte{}
}

// Close frees the debug register.
func (b *Breakpoint) Close() { unix.Close(b.fd) }
