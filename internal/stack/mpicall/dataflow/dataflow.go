// Package dataflow finds the values with which x86-64 functions on a stack were called. It follows each
// argument through the machine code, to the registers and stack slots that still hold it or what it was made from.
//
// Decode finds the paths through a function, and Function.At summarises what is equal to what on all the paths
// to one instruction. Neither depends on a process. NewChain then joins the summaries of a thread's frames.
package dataflow

import "errors"

// Code is one module. Its addresses are ELF virtual addresses.
type Code interface {
	// Range returns the stretch of code around an address: a function, or a part that the compiler split off one.
	Range(address uint64) (start, end uint64, ok bool)
	// Depth returns how far the stack pointer is below the return address, if that is a constant.
	Depth(address uint64) (int64, bool)
	// Read returns up to n bytes of the file.
	Read(address uint64, n int) []byte
	// Fixed reports whether the data at an address never changes once the module is loaded.
	Fixed(address uint64) bool
	// Returns says how a function comes back to its caller.
	Returns(Target) Return
}

// Target is where a call or jump leads. It is zero if only the running program knows.
type Target struct {
	Address uint64
	Slot    uint64 // holds the address, as an entry of the GOT does
}

// Return is a way for a call to end.
type Return int

// The kinds of Return.
const (
	Normally Return = iota
	Never
	// Abruptly means that the code after the call may be reached from anywhere, as after setjmp.
	Abruptly
)

// The reasons for which code cannot be followed.
var (
	ErrUndecodable = errors.New("an instruction is unknown")
	ErrUnknownJump = errors.New("the targets of a jump are unknown")
	ErrTooLarge    = errors.New("a function is too large")
	ErrNoFunction  = errors.New("no function is known at the address")
)

// These bound the time and memory that one function takes.
const (
	maxCodeBytes = 1 << 20
	maxRanges    = 16
	maxEdges     = 1 << 17
	maxBlocks    = 1 << 14 // that lead to one instruction
	maxSearched  = 1 << 23
	maxSteps     = 1 << 22
	maxCopies    = 32
	maxSlots     = 96
)
