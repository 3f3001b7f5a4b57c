package motion

import (
	"slices"

	"golang.org/x/arch/x86/x86asm"
)

// onlyReads are the instructions whose first operand is not written.
var onlyReads = []x86asm.Op{x86asm.CMP, x86asm.TEST, x86asm.BT, x86asm.NOP, x86asm.PAUSE}

// spins reports whether x86-64 code at an address is a short loop that changes only general registers. Any
// other loop may work in vector registers or on the heap, where a position does not show it.
func spins(code func(address uint64, n int) []byte, start uint64) bool {
	const longest = 24
	at := start
	for range longest {
		in, err := x86asm.Decode(code(at, 15), 64)
		if err != nil {
			return false
		}
		at += uint64(in.Len)
		switch first := in.Args[0].(type) {
		case x86asm.Rel:
			if in.Op == x86asm.CALL {
				return false
			} else if in.Op == x86asm.JMP || first < 0 {
				at += uint64(first)
			}
		case x86asm.Reg:
			if first > x86asm.R15 || in.Op == x86asm.CALL || in.Op == x86asm.JMP {
				return false
			}
		default:
			if !slices.Contains(onlyReads, in.Op) {
				return false
			}
		}
		if at == start {
			return true
		}
	}
	return false
}
