package dataflow

import (
	"math"

	"golang.org/x/arch/x86/x86asm"
)

// machine runs instructions on values in place of numbers.
type machine struct {
	*state
	code        Code
	symbols     map[origin]symbol
	definitions []definition
	read        map[value]bool // the slots that any instruction reads
	in          *instruction
	temporaries int32
}

func newMachine(code Code) *machine {
	m := &machine{code: code, symbols: map[origin]symbol{}, definitions: make([]definition, commonSymbols), read: map[value]bool{}}
	m.definitions[entrySP].stack = true
	return m
}

func (m *machine) define(o origin, d definition) value {
	s, ok := m.symbols[o]
	if !ok {
		s = symbol(len(m.definitions))
		m.symbols[o], m.definitions = s, append(m.definitions, d)
	}
	d.stack = o.place == rsp
	m.definitions[s] = d
	return value{symbol: s}
}

// result makes a symbol for something that the instruction computes.
func (m *machine) result(d definition) value {
	m.temporaries++
	return m.define(origin{address: m.in.address, place: placeTemporary + m.temporaries}, d)
}

func (m *machine) unknown(place int32) value {
	return m.define(origin{address: m.in.address, place: place}, definition{})
}

func (m *machine) inStack(v value) bool { return v.upper == whole && m.definitions[v.symbol].stack }

// escape notes that a value goes where it is no longer followed as the address of one slot.
func (m *machine) escape(v value) value {
	if m.inStack(v) {
		m.expose(v)
	}
	return v
}

var arithmetic = map[x86asm.Op]operation{x86asm.ADD: add, x86asm.SUB: subtract, x86asm.AND: and, x86asm.OR: or, x86asm.XOR: xor}

// implicit lists the registers that instructions change without naming them.
var implicit = map[x86asm.Op][]int32{
	x86asm.MUL: {rax, rdx}, x86asm.DIV: {rax, rdx}, x86asm.IDIV: {rax, rdx}, x86asm.CWD: {rdx}, x86asm.CDQ: {rdx}, x86asm.CQO: {rdx},
	x86asm.CBW: {rax}, x86asm.CWDE: {rax}, x86asm.LAHF: {rax}, x86asm.XLATB: {rax}, x86asm.XBEGIN: {rax},
	x86asm.CMPXCHG: {rax}, x86asm.CMPXCHG8B: {rax, rdx}, x86asm.CMPXCHG16B: {rax, rdx},
	x86asm.CPUID: {rax, rbx, rcx, rdx}, x86asm.RDTSC: {rax, rdx}, x86asm.RDTSCP: {rax, rcx, rdx}, x86asm.RDPMC: {rax, rdx}, x86asm.XGETBV: {rax, rdx},
	x86asm.LOOP: {rcx}, x86asm.LOOPE: {rcx}, x86asm.LOOPNE: {rcx}, x86asm.PCMPESTRI: {rcx}, x86asm.PCMPISTRI: {rcx},
	x86asm.ENTER: {rsp, rbp}, x86asm.PUSHF: {rsp}, x86asm.POPF: {rsp},
}

func (m *machine) execute(in *instruction) {
	m.in, m.temporaries = in, 0
	to, from := in.args[0], in.args[1]
	switch in.op {
	case x86asm.MOV:
		m.set(to, m.get(from))
	case x86asm.MOVSXD:
		m.set(to, m.get(from).narrow(signs))
	case x86asm.CDQE:
		m.registers[rax] = m.registers[rax].narrow(signs)
	case x86asm.LEA:
		m.set(to, m.address(from, to.size))
	case x86asm.ADD, x86asm.SUB, x86asm.AND, x86asm.OR, x86asm.XOR:
		if to == from && (in.op == x86asm.XOR || in.op == x86asm.SUB) {
			m.set(to, constant(0))
		} else {
			m.set(to, m.compute(arithmetic[in.op], m.get(to), m.get(from), to.size))
		}
	case x86asm.INC:
		m.set(to, m.compute(add, m.get(to), constant(1), to.size))
	case x86asm.DEC:
		m.set(to, m.compute(add, m.get(to), constant(-1), to.size))
	case x86asm.IMUL:
		m.multiply()
	case x86asm.SHL:
		if from.kind == immediate && from.number >= 0 && from.number < 32 {
			m.set(to, m.compute(multiply, m.get(to), constant(1<<from.number), to.size))
		} else {
			m.spoil(to)
		}
	case x86asm.PUSH, x86asm.PUSHFQ:
		v := m.get(to)
		m.registers[rsp].offset -= 8
		m.store(m.registers[rsp], 8, v)
	case x86asm.POP, x86asm.POPFQ:
		m.set(to, m.pop())
	case x86asm.LEAVE:
		m.setSP(m.registers[rbp])
		m.registers[rbp] = m.pop()
	case x86asm.CALL, x86asm.SYSCALL:
		m.call()
	case x86asm.XCHG, x86asm.XADD, opVector:
		// The address must be computed before a register of it changes.
		if from.kind == inMemory {
			to, from = from, to
		}
		m.spoil(to)
		m.spoil(from)
	default:
		m.other()
	}
}

// other takes an instruction to change its first operand, as all do that have no case of their own.
func (m *machine) other() {
	if m.in.isString() {
		m.storeAnywhere()
		m.clobber(rax, rcx, rsi, rdi)
		return
	}
	for _, o := range m.in.args {
		if o.kind == inMemory && o.base >= 0 && o.index < 0 && m.inStack(m.registers[o.base]) {
			m.read[m.registers[o.base].plus(o.number)] = true
		}
	}
	if !m.in.onlyReads() {
		if from := m.in.args[1]; from.kind == inRegister {
			m.escape(m.registers[from.base])
		}
		m.spoil(m.in.args[0])
	}
	m.clobber(implicit[m.in.op]...)
}

func (in *instruction) onlyReads() bool {
	switch in.op {
	case x86asm.CMP, x86asm.TEST, x86asm.BT, x86asm.NOP, x86asm.PUSH, x86asm.MUL, x86asm.DIV, x86asm.IDIV,
		x86asm.PREFETCHT0, x86asm.PREFETCHT1, x86asm.PREFETCHT2, x86asm.PREFETCHNTA, x86asm.PREFETCHW, x86asm.FLD, x86asm.FILD:
		return true
	}
	return in.jumps()
}

func (in *instruction) isString() bool {
	switch in.op {
	case x86asm.MOVSB, x86asm.MOVSW, x86asm.MOVSD, x86asm.MOVSQ, x86asm.STOSB, x86asm.STOSW, x86asm.STOSD, x86asm.STOSQ,
		x86asm.CMPSB, x86asm.CMPSW, x86asm.CMPSD, x86asm.CMPSQ, x86asm.SCASB, x86asm.SCASW, x86asm.SCASD, x86asm.SCASQ,
		x86asm.LODSB, x86asm.LODSW, x86asm.LODSD, x86asm.LODSQ, x86asm.MASKMOVDQU, x86asm.MASKMOVQ:
		return true
	}
	return false
}

func (m *machine) clobber(registers ...int32) {
	for _, r := range registers {
		m.registers[r] = m.unknown(r)
	}
}

func (m *machine) multiply() {
	switch a := m.in.args; {
	case a[1].kind == absent:
		m.clobber(rax, rdx)
	case a[2].kind == absent:
		m.set(a[0], m.compute(multiply, m.get(a[0]), m.get(a[1]), a[0].size))
	default:
		m.set(a[0], m.compute(multiply, m.get(a[1]), m.get(a[2]), a[0].size))
	}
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
	return m.result(definition{op: op, a: m.escape(a), b: m.escape(b)})
}

func (m *machine) pop() value {
	sp, v := m.registers[rsp], m.result(definition{})
	if i, ok := m.find(sp); ok {
		v = m.slots[i].value
	}
	m.setSP(sp.plus(8))
	return v
}

func (m *machine) call() {
	if m.in.op == x86asm.CALL {
		m.setSP(m.registers[rsp]) // forgets what lies below it
	}
	m.storeAnywhere()
	m.clobber(rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11)
	for i := range m.slots {
		m.slots[i].aged = true
	}
	if m.code.Returns(m.in.target()) == Abruptly {
		m.forgetAll()
	}
}

// forgetAll leaves only what the function needs to find its frame.
func (m *machine) forgetAll() {
	_, constantDepth := m.code.Depth(m.in.address)
	for r := range int32(numRegisters) {
		if r != rsp && (r != rbp || constantDepth) {
			m.clobber(r)
		}
	}
	m.slots, m.copies, m.memory = nil, nil, m.unknown(placeMemory)
	m.expose(m.registers[rsp])
	if m.registers[rsp].symbol != entrySP {
		m.exposed[locals] = math.MinInt64
	}
}
