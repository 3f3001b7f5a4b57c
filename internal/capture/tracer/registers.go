//go:build linux

package tracer

import "golang.org/x/sys/unix"

// registers are the general ones of a stopped thread.
type registers struct{ unix.PtraceRegs }

// call is a system call.
type call struct {
	number uint64
	args   [5]uint64
}

// read returns false if the thread was killed meanwhile, or runs 32-bit code.
func (r *registers) read(tid int) bool {
	return unix.PtraceGetRegs(tid, &r.PtraceRegs) == nil && r.is64Bit()
}
