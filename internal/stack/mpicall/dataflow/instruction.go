package dataflow

import (
	"bytes"
	"encoding/binary"

	"golang.org/x/arch/x86/x86asm"
)

// General registers, numbered as in instructions.
const (
	rax = iota
	rcx
	rdx
	rbx
	rsp
	rbp
	rsi
	rdi
	r8
	r9
	r10
	r11
	numRegisters = 16
)

// instruction is what matters here of an x86asm.Inst.
type instruction struct {
	address uint64
	op      x86asm.Op
	length  uint8
	size    uint8 // of the operand in memory, or 0 if that is not known
	vague   bool  // the operand in memory may lie anywhere near its base
	later   int32 // what the next instruction adds to the result of a LEA
	args    [3]operand
}

type operandKind uint8

const (
	absent operandKind = iota
	inRegister
	inMemory
	immediate
	other // a register that is not followed
)

// Bases of an address that are no general register.
const (
	noRegister = -1
	inModule   = -2 // the displacement is an ELF virtual address
	elsewhere  = -3 // thread-local, or not understood
)

type operand struct {
	kind        operandKind
	size, scale uint8
	base, index int8 // base is also the register of an operand that is one
	number      int64
}

func (in *instruction) next() uint64 { return in.address + uint64(in.length) }

// decode also knows the instructions that x86asm rejects or gives a wrong length.
func decode(code []byte, address uint64) (instruction, bool) {
	code = code[:min(len(code), 15)]
	if in, ok := decodeVector(code, address); ok {
		return in, in.length > 0
	}
	if n := hintLength(code); n > 0 {
		return instruction{address: address, op: x86asm.NOP, length: uint8(n)}, true
	}
	decoded, err := x86asm.Decode(code, 64)
	if err != nil || decoded.Op == 0 {
		return instruction{}, false
	}
	in := instruction{address: address, op: decoded.Op, length: uint8(decoded.Len), size: uint8(min(decoded.MemBytes, 255))}
	for i := range in.args {
		switch arg := decoded.Args[i].(type) {
		case x86asm.Reg:
			in.args[i] = register(arg)
		case x86asm.Imm:
			in.args[i] = operand{kind: immediate, number: int64(arg)}
		case x86asm.Rel:
			in.args[i] = operand{kind: immediate, number: int64(in.next()) + int64(arg)}
		case x86asm.Mem:
			in.args[i] = memoryOperand(arg, &decoded, in.next())
		}
	}
	return in, true
}

func register(r x86asm.Reg) operand {
	o := operand{kind: inRegister}
	switch {
	case r >= x86asm.AL && r <= x86asm.BL:
		o.base, o.size = int8(r-x86asm.AL), 1
	case r >= x86asm.AH && r <= x86asm.BH: // it is taken for the two bytes that it ends
		o.base, o.size = int8(r-x86asm.AH), 2
	case r >= x86asm.SPB && r <= x86asm.R15B:
		o.base, o.size = int8(r-x86asm.AH), 1
	case r >= x86asm.AX && r <= x86asm.R15W:
		o.base, o.size = int8(r-x86asm.AX), 2
	case r >= x86asm.EAX && r <= x86asm.R15L:
		o.base, o.size = int8(r-x86asm.EAX), 4
	case r >= x86asm.RAX && r <= x86asm.R15:
		o.base, o.size = int8(r-x86asm.RAX), 8
	default:
		o.kind = other
	}
	return o
}

func memoryOperand(m x86asm.Mem, in *x86asm.Inst, next uint64) operand {
	// x86asm does not extend the sign of a 32-bit displacement.
	o := operand{kind: inMemory, size: uint8(min(in.MemBytes, 255)), scale: m.Scale, base: noRegister, index: noRegister, number: int64(int32(m.Disp))}
	if m.Index != 0 {
		o.index = register(m.Index).base
	}
	switch {
	case m.Segment == x86asm.FS || m.Segment == x86asm.GS || in.AddrSize != 64 || m.Disp>>32 > 0:
		o.base = elsewhere
	case m.Base == x86asm.RIP:
		o.base, o.number = inModule, o.number+int64(next)
	case m.Base != 0:
		o.base = register(m.Base).base
	}
	return o
}

// hintLength measures endbr64, cldemote and the other instructions that older CPUs take for a NOP.
func hintLength(code []byte) int {
	if bytes.HasPrefix(code, []byte{0xf3, 0x0f, 0x1e, 0xfa}) {
		return 4
	}
	at := 0
	if len(code) > 0 && code[0]&0xf0 == 0x40 {
		at++
	}
	if len(code) > at+2 && code[at] == 0x0f && (code[at+1] == 0x0d || code[at+1] == 0x1c) {
		if _, n := modRM(code[at+2:], 0, 0); n > 0 {
			return at + 2 + n
		}
	}
	return 0
}

// modRM decodes the operand that code begins with. Its length is 0 if it is cut short. x and b extend the index and the base.
func modRM(code []byte, x, b int8) (o operand, length int) {
	var padded [6]byte
	copy(padded[:], code)
	mode, low := padded[0]>>6, int8(padded[0]&7)
	o, length = operand{kind: inMemory, base: low | b, index: noRegister}, 1
	switch {
	case mode == 3:
		o.kind, o.size = inRegister, 1
	case low == rsp:
		sib := padded[1]
		o.base, o.scale, length = int8(sib&7)|b, 1<<(sib>>6), 2
		if index := int8(sib>>3&7) | x; index != rsp {
			o.index = index
		}
		if mode == 0 && sib&7 == rbp {
			o.base, mode = noRegister, 2
		}
	case mode == 0 && low == rbp:
		o.base, mode = elsewhere, 2
	}
	switch mode {
	case 1:
		o.number, length = int64(int8(padded[length])), length+1
	case 2:
		o.number, length = int64(int32(binary.LittleEndian.Uint32(padded[length:]))), length+4
	}
	if length > len(code) {
		return o, 0
	}
	return o, length
}
