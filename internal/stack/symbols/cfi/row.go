package cfi

import (
	"bytes"

	"github.com/jobcrash/jobcrash/internal/stack/procstate"
	"github.com/jobcrash/jobcrash/internal/stack/symbols/cursor"
)

// Kind says how a rule finds a register's value in the caller.
type Kind uint8

// The kinds of rule. CFA is the canonical frame address.
const (
	Same         Kind = iota // not changed
	Undefined                // lost
	AtOffset                 // stored at CFA+Offset
	IsOffset                 // CFA+Offset
	IsRegister               // register From, plus Offset
	AtExpression             // stored at the result of Expression
	IsExpression             // the result of Expression
)

// Rule recovers one register.
type Rule struct {
	Kind       Kind
	Register   int
	From       int
	Offset     int64
	Expression []byte
}

// Row is the rules in force at one address.
type Row struct {
	Start, End    uint64 // of the function, or of the piece of it that the rules are for
	CFA           Rule   // IsRegister or IsExpression
	Rules         []Rule // for the general registers that do not stay the Same
	ReturnAddress int    // the register that holds it once Rules are applied
	Signal        bool   // the caller was interrupted, and made no call
}

// Instructions. The first three carry an operand in their low six bits.
const (
	opAdvance          = 0x40
	opOffset           = 0x80
	opRestore          = 0xc0
	opNop              = 0x00
	opSetLocation      = 0x01
	opAdvance1         = 0x02
	opAdvance2         = 0x03
	opAdvance4         = 0x04
	opOffsetExtended   = 0x05
	opRestoreExtended  = 0x06
	opUndefined        = 0x07
	opSameValue        = 0x08
	opRegister         = 0x09
	opRememberState    = 0x0a
	opRestoreState     = 0x0b
	opCFA              = 0x0c
	opCFARegister      = 0x0d
	opCFAOffset        = 0x0e
	opCFAExpression    = 0x0f
	opExpression       = 0x10
	opOffsetSigned     = 0x11
	opCFASigned        = 0x12
	opCFAOffsetSigned  = 0x13
	opValueOffset      = 0x14
	opValueOffsetSign  = 0x15
	opValueExpression  = 0x16
	opNegateSignedByPC = 0x2c
	opNegateSigned     = 0x2d
	opArgumentsSize    = 0x2e
	opNegativeOffset   = 0x2f
)

const (
	maxRemembered = 64
	maxExpression = 256
)

type rules struct {
	cfa       Rule
	registers [procstate.NumRegisters]Rule
}

type machine struct {
	description
	rules
	initial    rules
	remembered []rules
	location   uint64
	corrupt    bool
}

func (d description) row(address uint64) (*Row, error) {
	m := machine{description: d, location: d.start}
	m.run(d.common.program, address)
	m.initial = m.rules
	m.run(d.program, address)
	if m.corrupt || m.cfa.Kind == Same || d.returnAddress >= procstate.NumRegisters {
		return nil, ErrCorrupt
	}
	row := &Row{Start: d.start, End: d.start + d.size, CFA: m.cfa, ReturnAddress: int(d.returnAddress), Signal: d.signal}
	for _, rule := range m.registers {
		if rule.Kind != Same {
			row.Rules = append(row.Rules, rule)
		}
	}
	return row, nil
}

func (m *machine) run(program []byte, address uint64) {
	c := cursor.New(program)
	for c.Left() > 0 && m.location <= address && !m.corrupt {
		op := c.U8()
		switch operand := uint64(op & 0x3f); op & 0xc0 {
		case opAdvance:
			m.location += operand * m.codeAlign
		case opOffset:
			m.set(operand, Rule{Kind: AtOffset, Offset: int64(c.ULEB()) * m.dataAlign})
		case opRestore:
			m.restore(operand)
		default:
			m.corrupt = !m.control(op, c) && !m.defineCFA(op, c) && !m.defineRegister(op, c) || m.corrupt
		}
	}
	m.corrupt = m.corrupt || c.Short()
}

func (m *machine) control(op uint8, c *cursor.Cursor) bool {
	switch op {
	case opNop:
	case opNegateSigned, opNegateSignedByPC:
		// Removing a signature does no harm to an address that has none, so
		// which of them are signed need not be tracked.
	case opArgumentsSize:
		c.ULEB()
	case opSetLocation:
		m.location = pointer(c, m.encoding, m.origin)
	case opAdvance1, opAdvance2, opAdvance4:
		m.location += c.Uint(1<<(op-opAdvance1)) * m.codeAlign
	case opRememberState:
		m.remembered = append(m.remembered, m.rules)
		return len(m.remembered) <= maxRemembered
	case opRestoreState:
		last := len(m.remembered) - 1
		if last < 0 {
			return false
		}
		m.rules, m.remembered = m.remembered[last], m.remembered[:last]
	default:
		return false
	}
	return true
}

func (m *machine) defineCFA(op uint8, c *cursor.Cursor) bool {
	switch op {
	case opCFA:
		m.cfa = Rule{Kind: IsRegister, From: int(c.ULEB()), Offset: int64(c.ULEB())}
	case opCFASigned:
		m.cfa = Rule{Kind: IsRegister, From: int(c.ULEB()), Offset: c.SLEB() * m.dataAlign}
	case opCFARegister:
		m.cfa.Kind, m.cfa.From = IsRegister, int(c.ULEB())
	case opCFAOffset:
		m.cfa.Offset = int64(c.ULEB())
	case opCFAOffsetSigned:
		m.cfa.Offset = c.SLEB() * m.dataAlign
	case opCFAExpression:
		m.cfa.Kind, m.cfa.Expression = IsExpression, m.expression(c)
	default:
		return false
	}
	return true
}

func (m *machine) defineRegister(op uint8, c *cursor.Cursor) bool {
	switch n := c.ULEB(); op {
	case opOffsetExtended:
		m.set(n, Rule{Kind: AtOffset, Offset: int64(c.ULEB()) * m.dataAlign})
	case opOffsetSigned:
		m.set(n, Rule{Kind: AtOffset, Offset: c.SLEB() * m.dataAlign})
	case opNegativeOffset:
		m.set(n, Rule{Kind: AtOffset, Offset: -int64(c.ULEB()) * m.dataAlign})
	case opValueOffset:
		m.set(n, Rule{Kind: IsOffset, Offset: int64(c.ULEB()) * m.dataAlign})
	case opValueOffsetSign:
		m.set(n, Rule{Kind: IsOffset, Offset: c.SLEB() * m.dataAlign})
	case opRestoreExtended:
		m.restore(n)
	case opUndefined:
		m.set(n, Rule{Kind: Undefined})
	case opSameValue:
		m.set(n, Rule{Kind: Same})
	case opRegister:
		m.set(n, Rule{Kind: IsRegister, From: int(c.ULEB())})
	case opExpression:
		m.set(n, Rule{Kind: AtExpression, Expression: m.expression(c)})
	case opValueExpression:
		m.set(n, Rule{Kind: IsExpression, Expression: m.expression(c)})
	default:
		return false
	}
	return true
}

// expression copies its result, so that a row does not keep its record alive.
func (m *machine) expression(c *cursor.Cursor) []byte {
	code := c.Bytes(c.ULEB())
	if len(code) > maxExpression {
		m.corrupt = true
		return nil
	}
	return bytes.Clone(code)
}

// set drops rules for vector registers, on which no caller's address depends.
func (m *machine) set(n uint64, rule Rule) {
	if n < procstate.NumRegisters {
		rule.Register = int(n)
		m.registers[n] = rule
	}
}

func (m *machine) restore(n uint64) {
	if n < procstate.NumRegisters {
		m.registers[n] = m.initial.registers[n]
	}
}
