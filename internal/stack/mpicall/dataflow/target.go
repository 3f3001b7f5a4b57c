package dataflow

import (
	"encoding/binary"

	"golang.org/x/arch/x86/x86asm"
)

// target returns where a call or jump leads.
func (in *instruction) target() Target {
	switch o := in.args[0]; {
	case o.kind == immediate:
		return Target{Address: uint64(o.number)}
	case o.kind == inMemory && o.base == inModule:
		return Target{Slot: uint64(o.number)}
	}
	return Target{}
}

// CallBefore returns the target of the call that a return address follows, without decoding its function.
// The end of another instruction can look like such a call, but then hardly leads to the start of a function.
func CallBefore(code Code, returnAddress uint64) Target {
	before := code.Read(returnAddress-6, 6)
	if len(before) < 6 {
		return Target{}
	}
	address := returnAddress + uint64(int32(binary.LittleEndian.Uint32(before[2:])))
	switch {
	case before[1] == 0xe8:
		return Target{Address: address}
	case before[0] == 0xff && before[1] == 0x15:
		return Target{Slot: address}
	}
	return Target{}
}

// ThroughStub turns an entry of the PLT into the slot through which it jumps, and leaves other targets as they are.
func ThroughStub(code Code, t Target) Target {
	if t.Address == 0 {
		return t
	}
	for stub, at := code.Read(t.Address, 16), t.Address; ; {
		in, ok := decode(stub[at-t.Address:], at)
		switch {
		case ok && in.op == x86asm.JMP && in.target().Slot != 0:
			return in.target()
		case ok && (in.op == x86asm.NOP || in.op == x86asm.MOV && in.args[0].kind == inRegister && in.args[0].base == r11):
			at = in.next()
		default:
			return t
		}
	}
}

// JumpAt returns the target of the direct jump with which a function begins, or 0.
func JumpAt(code Code, entry uint64) uint64 {
	start := code.Read(entry, 16)
	in, ok := decode(start, entry)
	if ok && in.op == x86asm.NOP {
		in, ok = decode(start[in.length:], in.next())
	}
	if !ok || in.op != x86asm.JMP {
		return 0
	}
	return in.target().Address
}
