package dataflow

import (
	"maps"
	"slices"

	"golang.org/x/arch/x86/x86asm"
)

// slotUses is what a function does with its slots anywhere, and not only on the paths to the goal.
type slotUses struct{ read, likelyRead, taken map[value]bool }

// slotUses needs the stack pointer at each instruction. It asks the unwind information where an address is taken, and
// for the lowest slots, which isVariable relies on. Elsewhere it expects the one at the goal, which m is at.
func (f *Function) slotUses(m *machine) slotUses {
	const exactly, maxLookups = 4, 128
	lookups := 0
	u := slotUses{read: m.read, likelyRead: map[value]bool{}, taken: map[value]bool{}}
	sites := map[int64]uint64{} // by the distance from the stack pointer
	for i := range f.instructions {
		in := &f.instructions[i]
		o := in.args[1]
		if in.onlyReads() && o.kind != inMemory {
			o = in.args[0]
		}
		switch {
		case in.op == x86asm.MOV && o.kind == inRegister && o.base == rsp:
			u.taken[m.registers[rsp]] = true
		case o.kind != inMemory || o.base != rsp && o.base != rbp || in.op == x86asm.NOP || !m.inStack(m.registers[o.base]):
		case in.op == x86asm.LEA || o.index >= 0:
			base := m.registers[o.base]
			if lookups++; o.base == rsp && lookups <= maxLookups {
				if depth, ok := f.code.Depth(in.address); ok {
					base = value{symbol: entrySP, offset: -depth}
				}
			}
			u.taken[base.plus(o.number)] = true
		case o.base == rbp:
			u.read[m.registers[rbp].plus(o.number)] = true
		default:
			sites[o.number] = in.address
		}
	}
	for i, distance := range slices.Sorted(maps.Keys(sites)) {
		if i >= exactly {
			u.likelyRead[m.registers[rsp].plus(distance)] = true
		} else if depth, ok := f.code.Depth(sites[distance]); ok {
			u.read[value{symbol: entrySP, offset: distance - depth}] = true
		}
	}
	return u
}

// isVariable tells the function's own slots from the arguments that it passes on the stack, which a
// callee may change. A function never reads those, and they lie below any slot that it does read.
func (u slotUses) isVariable(at value) bool {
	if areaOf(at) == incoming {
		return true
	}
	for read := range u.read {
		if read.symbol == at.symbol && read.offset <= at.offset {
			return true
		}
	}
	return false
}
