package dataflow

import "golang.org/x/arch/x86/x86asm"

// flags is the comparison that the CPU's flags stand for, if size is not 0.
type flags struct {
	a, b         value
	size         uint8
	onlyEquality bool
}

func (in *instruction) keepsFlags() bool {
	switch in.op {
	case x86asm.MOV, x86asm.MOVSXD, x86asm.MOVZX, x86asm.LEA, x86asm.PUSH, x86asm.NOP:
		return true
	}
	return conditions[in.op].op != opaque
}

// conditions has the conditional moves and the instructions that set a byte.
var conditions = map[x86asm.Op]struct {
	op               operation
	swapped, negated bool
}{
	x86asm.CMOVE: {equal, false, false}, x86asm.CMOVNE: {equal, false, true}, x86asm.SETE: {equal, false, false}, x86asm.SETNE: {equal, false, true},
	x86asm.CMOVL: {less, false, false}, x86asm.CMOVGE: {less, false, true}, x86asm.SETL: {less, false, false}, x86asm.SETGE: {less, false, true},
	x86asm.CMOVG: {less, true, false}, x86asm.CMOVLE: {less, true, true}, x86asm.SETG: {less, true, false}, x86asm.SETLE: {less, true, true},
}

// conditional runs comparisons and what uses their result without a jump, and reports whether the instruction is such.
func (m *machine) conditional() bool {
	to, from := m.in.args[0], m.in.args[1]
	c := conditions[m.in.op]
	switch wide := to.size == 4 || to.size == 8; {
	case m.in.op == x86asm.CMP && wide:
		m.flags = flags{a: m.get(to), b: m.get(from), size: to.size}
	case m.in.op == x86asm.TEST && wide:
		m.flags = flags{a: m.result(definition{op: and, a: m.get(to), b: m.get(from)}), size: to.size}
	case m.in.op == x86asm.TEST && to.kind == inRegister && to.size == 1 && from.kind == immediate:
		m.flags = flags{a: m.result(definition{op: and, a: m.registers[to.base], b: constant(from.number & 0xff)}), size: 4, onlyEquality: true}
	case m.in.op == x86asm.MOVZX && wide && from.kind == inRegister && from.size == 1:
		v := m.registers[from.base]
		if d := m.definitions[v.symbol]; d.op == lowByte && v.offset == 0 {
			m.set(to, d.b.narrow(zeros))
		} else {
			m.set(to, m.compute(and, v, constant(0xff), 4).narrow(zeros))
		}
	case c.op == opaque || m.flags.size == 0 || m.flags.onlyEquality && c.op != equal || to.kind != inRegister || !wide && to.size != 1:
		return false
	default:
		d := definition{op: c.op, size: m.flags.size, a: m.flags.a, b: m.flags.b}
		if c.swapped {
			d.a, d.b = d.b, d.a
		}
		holds, old := m.result(d), m.escape(m.registers[to.base])
		if c.negated {
			holds = m.result(definition{op: xor, a: holds, b: constant(1)})
		}
		if !wide {
			m.setRegister(to.base, m.result(definition{op: lowByte, a: old, b: holds}))
			break
		}
		difference := m.result(definition{op: subtract, a: m.escape(m.get(from)), b: old})
		m.set(to, m.result(definition{op: add, a: old, b: m.result(definition{op: multiply, a: difference, b: holds})}))
	}
	return true
}
