package dataflow

import "golang.org/x/arch/x86/x86asm"

var binaryOperations = map[x86asm.Op]operation{x86asm.ADD: add, x86asm.SUB: subtract, x86asm.AND: and, x86asm.OR: or, x86asm.XOR: xor}

// arithmetic runs the instructions with which programs work out a neighbour's rank or a tag, and reports whether this is one.
func (m *machine) arithmetic() bool {
	to, from := m.in.args[0], m.in.args[1]
	var v value
	switch op := m.in.op; {
	case op == x86asm.CDQ:
		m.registers[rdx] = m.compute(shiftSigns, m.registers[rax], constant(31), 4).narrow(zeros)
		return true
	case to.size != 4 && to.size != 8:
		return false
	case to == from && (op == x86asm.XOR || op == x86asm.SUB):
	case binaryOperations[op] != opaque:
		v = m.compute(binaryOperations[op], m.get(to), m.get(from), to.size)
		m.flags = flags{a: v, size: to.size, onlyEquality: true}
	case op == x86asm.INC:
		v = m.compute(add, m.get(to), constant(1), to.size)
	case op == x86asm.DEC:
		v = m.compute(add, m.get(to), constant(-1), to.size)
	case op == x86asm.NEG:
		v = m.compute(subtract, constant(0), m.get(to), to.size)
	case op == x86asm.NOT:
		v = m.compute(subtract, constant(-1), m.get(to), to.size)
	case op == x86asm.IMUL && m.in.args[2].kind != absent:
		v = m.compute(multiply, m.get(from), m.get(m.in.args[2]), to.size)
	case op == x86asm.IMUL && from.kind != absent:
		v = m.compute(multiply, m.get(to), m.get(from), to.size)
	case op == x86asm.IDIV && to.size == 4 && m.extends(m.registers[rdx], m.registers[rax]):
		a, b := m.registers[rax], m.get(to)
		m.registers[rax], m.registers[rdx] = m.compute(quotient, a, b, 4).narrow(zeros), m.compute(remainder, a, b, 4).narrow(zeros)
		return true
	case from.kind != immediate || from.number < 0 || from.number >= 8*int64(to.size):
		return false
	case op == x86asm.SHL:
		v = m.compute(multiply, m.get(to), constant(1<<from.number), to.size)
	case op == x86asm.SHR:
		v = m.compute(shiftZeros, m.get(to), constant(from.number), to.size)
	case op == x86asm.SAR:
		v = m.compute(shiftSigns, m.get(to), constant(from.number), to.size)
	default:
		return false
	}
	m.set(to, v)
	return true
}

// extends reports whether one value is the sign of another, as the upper half of a dividend usually is.
func (m *machine) extends(high, low value) bool {
	d := m.definitions[high.symbol]
	return high.offset == 0 && d.op == shiftSigns && d.size == 4 && d.b == constant(31) && d.a.sameLow(low)
}

// compute gives a result of which size bytes count.
func (m *machine) compute(op operation, a, b value, size uint8) value {
	if op == subtract && b.symbol == zero && b.upper == whole {
		op, b = add, constant(-b.offset)
	}
	if op == add && b.symbol != zero {
		a, b = b, a
	}
	switch exact := size == 4 || a.upper == whole && b.upper == whole; {
	case exact && op == add && b.symbol == zero:
		return a.plus(b.offset)
	case exact && op == or && b == constant(0): // probes the stack
		return a
	case exact && op == or && b.symbol == zero && b.offset == -1:
		return b
	case m.in.op != x86asm.LEA && m.in.args[0].kind == inRegister && m.in.args[0].base == rsp:
		return m.unknown(rsp)
	}
	return m.result(definition{op: op, size: size, a: m.escape(a), b: m.escape(b)})
}
