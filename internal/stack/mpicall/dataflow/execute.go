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
	flags       flags // within a block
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

// implicit lists the registers that instructions change without naming them.
var implicit = map[x86asm.Op][]int32{
	x86asm.MUL: {rax, rdx}, x86asm.DIV: {rax, rdx}, x86asm.IDIV: {rax, rdx}, x86asm.CWD: {rdx}, x86asm.CQO: {rdx},
	x86asm.CBW: {rax}, x86asm.CWDE: {rax}, x86asm.LAHF: {rax}, x86asm.XLATB: {rax}, x86asm.XBEGIN: {rax},
	x86asm.CMPXCHG: {rax}, x86asm.CMPXCHG8B: {rax, rdx}, x86asm.CMPXCHG16B: {rax, rdx},
	x86asm.CPUID: {rax, rbx, rcx, rdx}, x86asm.RDTSC: {rax, rdx}, x86asm.RDTSCP: {rax, rcx, rdx}, x86asm.RDPMC: {rax, rdx}, x86asm.XGETBV: {rax, rdx},
	x86asm.LOOP: {rcx}, x86asm.LOOPE: {rcx}, x86asm.LOOPNE: {rcx}, x86asm.PCMPESTRI: {rcx}, x86asm.PCMPISTRI: {rcx},
	x86asm.ENTER: {rsp, rbp}, x86asm.PUSHF: {rsp}, x86asm.POPF: {rsp},
}

func (m *machine) execute(in *instruction) {
	m.in, m.temporaries = in, 0
	if !in.keepsFlags() {
		m.flags = flags{}
	}
	to, from := in.args[0], in.args[1]
	switch in.op {
	case x86asm.MOV:
		m.set(to, m.get(from))
	case x86asm.MOVSXD:
		m.set(to, m.get(from).narrow(signs))
	case x86asm.CDQE:
		m.registers[rax] = m.registers[rax].narrow(signs)
	case x86asm.LEA:
		// clang adds an array's offset in a second step. Without it, the whole frame would seem to be the array.
		if from.index >= 0 && from.number == 0 && in.later > 0 {
			from.number = int64(in.later)
			m.set(to, m.address(from, to.size).plus(-from.number))
		} else {
			m.set(to, m.address(from, to.size))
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
		if !m.arithmetic() && !m.conditional() {
			m.other()
		}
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
	if m.clobber(implicit[m.in.op]...); m.in.op == x86asm.IMUL && m.in.args[1].kind == absent {
		m.clobber(rax, rdx)
	}
}

func (in *instruction) onlyReads() bool {
	switch in.op {
	case x86asm.CMP, x86asm.TEST, x86asm.BT, x86asm.NOP, x86asm.PUSH, x86asm.MUL, x86asm.DIV, x86asm.IDIV,
		x86asm.PREFETCHT0, x86asm.PREFETCHT1, x86asm.PREFETCHT2, x86asm.PREFETCHNTA, x86asm.PREFETCHW, x86asm.FLD, x86asm.FILD:
		return true
	}
	return in.jumps() || in.op == x86asm.IMUL && in.args[1].kind == absent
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
