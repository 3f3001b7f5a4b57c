package dataflow

import (
	"slices"

	"golang.org/x/arch/x86/x86asm"
)

// address computes where an operand in memory lies. size bytes of the result count.
func (m *machine) address(o operand, size uint8) value {
	var v value
	switch o.base {
	case elsewhere:
		return m.result(definition{})
	case inModule:
		v.symbol = bias
	case noRegister:
	default:
		v = m.registers[o.base]
	}
	if o.number != 0 {
		v = m.compute(add, v, constant(o.number), size)
	}
	if o.index >= 0 {
		index := m.registers[o.index]
		if o.scale > 1 {
			index = m.result(definition{op: multiply, a: index, b: constant(int64(o.scale))})
		} else if m.inStack(index) {
			m.expose(index.plus(o.number))
		}
		// Even an index that is a constant on this pass shows that there is an array.
		v = m.result(definition{op: add, a: m.escape(v), b: m.escape(index)})
	}
	return v
}

// get reads an operand. Only as many bytes of the result count as the operand has.
func (m *machine) get(o operand) value {
	switch {
	case o.kind == immediate:
		return constant(o.number)
	case o.size != 4 && o.size != 8:
	case o.kind == inRegister:
		return m.registers[o.base]
	case o.kind == inMemory:
		return m.load(m.address(o, 8), o.size)
	}
	return m.result(definition{})
}

func (m *machine) load(at value, size uint8) value {
	d := definition{op: load, size: size, a: at, b: m.memory}
	if at.symbol == bias && at.upper == whole && size == 8 && m.code.Fixed(uint64(at.offset)) {
		d.b = value{}
		return m.define(origin{place: placeFixed, slot: at}, d)
	}
	if !m.inStack(at) {
		return m.result(d)
	}
	m.read[at] = true
	// Eight bytes of a slot of four may be a pair of variables, or one and its padding.
	if i, ok := m.find(at); ok {
		return m.slots[i].value
	}
	v := m.result(definition{})
	m.put(at, int64(size), v)
	return v
}

func (m *machine) set(o operand, v value) {
	switch {
	case o.size != 4 && o.size != 8:
		m.spoil(o)
	case o.kind == inMemory:
		m.store(m.address(o, 8), int64(o.size), v)
	case o.kind != inRegister:
	case o.size == 4:
		m.setRegister(o.base, m.escape(v).narrow(zeros))
	default:
		m.setRegister(o.base, v)
	}
}

func (m *machine) setRegister(r int8, v value) {
	if r == rsp {
		m.setSP(v)
		return
	}
	// A frame pointer points at its own saved value, and not at a variable.
	if i, ok := m.find(v); r != rbp || !ok || m.slots[i].value != (value{symbol: atEntry + rbp}) {
		m.escape(v)
	}
	m.registers[r] = v
}

func (m *machine) setSP(v value) {
	fresh := m.unknown(rsp)
	if !m.inStack(v) {
		v = fresh
	}
	// To go back to an earlier place frees all that was allocated since.
	back := v.symbol != m.registers[rsp].symbol && (v != fresh || m.in.op != x86asm.SUB && m.in.op != x86asm.AND)
	m.registers[rsp] = v
	m.forget(func(x slot) bool {
		if x.at.symbol == v.symbol {
			return x.at.offset < v.offset
		}
		return back && x.at.symbol != entrySP && x.at.symbol != m.registers[rbp].symbol
	})
	m.copies = slices.DeleteFunc(m.copies, func(x slot) bool { return x.at.symbol == v.symbol && x.at.offset < v.offset })
}

// spoil gives an operand a value of which nothing is known.
func (m *machine) spoil(o operand) {
	switch o.kind {
	case inRegister:
		m.setRegister(o.base, m.unknown(int32(o.base)))
	case inMemory:
		at, size := m.address(o, 8), int64(m.in.size)
		if size == 0 || size == 255 {
			size = 1 << 16
		}
		if m.in.vague {
			at, size = at.plus(-1<<14), 1<<15
		}
		m.write(at, size)
	}
}

func (m *machine) store(at value, size int64, v value) {
	m.escape(v)
	if m.write(at, size); m.inStack(at) {
		m.put(at, size, v)
	}
	if slices.Contains(argumentSymbols, v.symbol) && at.symbol > bias && len(m.copies) < maxCopies {
		if size == 4 {
			v = v.narrow(garbage)
		}
		m.copies = append(m.copies, slot{at: at, size: size, value: v})
	}
}

func (m *machine) write(at value, size int64) {
	m.forget(overlapping(at, size))
	m.copies = slices.DeleteFunc(m.copies, overlapping(at, size))
	switch {
	case m.inStack(at):
		if m.isExposed(at, size) {
			m.memory = m.unknown(placeMemory)
		}
	case at.symbol == bias:
		m.memory = m.unknown(placeMemory)
	default:
		m.storeAnywhere()
	}
}

func (m *machine) storeAnywhere() {
	m.memory = m.unknown(placeMemory)
	m.forget(func(x slot) bool { return m.isExposed(x.at, x.size) })
}
