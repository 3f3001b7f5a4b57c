package dataflow

import (
	"strings"

	"golang.org/x/arch/x86/x86asm"
)

// opVector stands for any instruction with a VEX or EVEX prefix. Its operands are those that it may change.
const opVector = x86asm.Op(1 << 20)

// vectorMaps lists opcodes by what they do, for the opcode maps 0F, 0F38 and 0F3A, and the two of half precision.
var vectorMaps = [8]struct {
	immediate string // a byte follows the operands
	toReg     string // writes the general register that the reg field names
	toRM      string // writes the general register or the memory that the r/m field names
	stores    string // writes memory, if the r/m field names some
}{
	1: {
		immediate: "\x70\x71\x72\x73\xc2\xc4\xc5\xc6", toReg: "\x2c\x2d\x50\x78\x79\x93\xc5\xd7", toRM: "\x7e",
		stores: "\x11\x13\x17\x29\x2b\x7f\x91\xae\xd6\xe7",
	},
	2: {
		toReg:  "\xf2\xf5\xf6\xf7",
		stores: "\x10\x11\x12\x13\x14\x15\x20\x21\x22\x23\x24\x25\x2e\x2f\x30\x31\x32\x33\x34\x35\x4b\x63\x8a\x8b\x8e\xa0\xa1\xa2\xa3",
	},
	3: {toReg: "\xf0", toRM: "\x14\x15\x16\x17", stores: "\x19\x1b\x1d\x39\x3b"},
	5: {toReg: "\x2c\x2d\x78\x79", toRM: "\x7e", stores: "\x11"},
}

// decodeVector reports whether code has such a prefix. The length is 0 if the rest makes no sense.
func decodeVector(code []byte, address uint64) (instruction, bool) {
	in := instruction{address: address, op: opVector}
	var p [5]byte
	copy(p[:], code)
	var at int
	switch p[0] {
	case 0xc5: // the short form of 0xc4
		p[1], p[2], at = p[1]&0x80|0x61, p[1]&0x7f, 2
	case 0xc4:
		at = 3
	case 0x62:
		at = 4
	default:
		return in, false
	}
	extended, table := at == 4, p[1]&7
	// The other maps, and these bits, belong to encodings with more than 16 general registers.
	if len(code) <= at || table == 0 || table == 4 || table == 7 || p[1]&8 != 0 || extended && p[2]&4 == 0 {
		return in, true
	}
	opcode := code[at]
	if table == 1 && opcode == 0x77 { // vzeroupper
		in.length = uint8(at + 1)
		return in, true
	}
	rm, n := modRM(code[at+1:], int8(^p[1]>>3&8), int8(^p[1]>>2&8))
	listed := func(opcodes string) bool { return strings.IndexByte(opcodes, opcode) >= 0 }
	m, length := vectorMaps[table], at+1+n
	if table == 3 || listed(m.immediate) {
		length++
	}
	if n == 0 || length > len(code) {
		return in, true
	}
	in.length = uint8(length)
	switch {
	case listed(m.toReg):
		in.args[0] = operand{kind: inRegister, size: 1, base: int8(code[at+1]>>3&7 | ^p[1]>>4&8)}
	case listed(m.toRM):
		in.args[0], in.size = rm, 8
	case listed(m.stores) && rm.kind == inMemory:
		in.args[0], in.size = rm, 16<<(p[2]>>2&1)
	case table == 3 && opcode&0xfc == 0x60: // comparisons of strings
		in.args[0] = operand{kind: inRegister, size: 1, base: rcx}
	}
	if table == 2 && (opcode == 0xf3 || opcode == 0xf6) { // blsr and its kin, and mulx
		in.args[1] = operand{kind: inRegister, size: 1, base: int8(^p[2] >> 3 & 15)}
	}
	// EVEX scales a short displacement by a size that depends on the opcode.
	in.vague = extended
	return in, true
}
