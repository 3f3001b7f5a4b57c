package unwind

import (
	"github.com/jobcrash/jobcrash/internal/stack/procstate"
	"github.com/jobcrash/jobcrash/internal/stack/symbols/cursor"
)

// DWARF operations that call frame information may use.
const (
	opDeref      = 0x06
	opConst1u    = 0x08 // then signed and unsigned, of 1, 2, 4 and 8 bytes
	opConst8s    = 0x0f
	opConstu     = 0x10
	opConsts     = 0x11
	opDup        = 0x12
	opDrop       = 0x13
	opOver       = 0x14
	opPick       = 0x15
	opSwap       = 0x16
	opRot        = 0x17
	opAbs        = 0x19
	opAnd        = 0x1a
	opDiv        = 0x1b
	opMinus      = 0x1c
	opMod        = 0x1d
	opMul        = 0x1e
	opNeg        = 0x1f
	opNot        = 0x20
	opOr         = 0x21
	opPlus       = 0x22
	opPlusUconst = 0x23
	opShl        = 0x24
	opShr        = 0x25
	opShra       = 0x26
	opXor        = 0x27
	opBra        = 0x28
	opEq         = 0x29
	opGe         = 0x2a
	opGt         = 0x2b
	opLe         = 0x2c
	opLt         = 0x2d
	opNe         = 0x2e
	opSkip       = 0x2f
	opLit0       = 0x30
	opLit31      = 0x4f
	opBreg0      = 0x70
	opBreg31     = 0x8f
	opBregx      = 0x92
	opDerefSize  = 0x94
	opNop        = 0x96
)

// maxOperations ends an expression that loops.
const maxOperations = 256

// evaluation is a DWARF expression being run.
type evaluation struct {
	memory    *memory
	registers *procstate.Registers
	code      *cursor.Cursor
	stack     []uint64
	failed    bool
}

func (m *memory) evaluate(code []byte, registers *procstate.Registers, initial ...uint64) (uint64, bool) {
	e := evaluation{memory: m, registers: registers, code: cursor.New(code), stack: initial}
	for n := 0; e.code.Left() > 0 && !e.failed; n++ {
		op := e.code.U8()
		known := e.load(op) || e.arrange(op) || e.unary(op) || e.binary(op)
		e.check(known && n < maxOperations)
	}
	result := e.pop()
	return result, !e.failed && !e.code.Short()
}

func (e *evaluation) check(ok bool) { e.failed = e.failed || !ok }

func (e *evaluation) push(values ...uint64) { e.stack = append(e.stack, values...) }

func (e *evaluation) peek(depth int) uint64 {
	if depth >= len(e.stack) {
		e.failed = true
		return 0
	}
	return e.stack[len(e.stack)-1-depth]
}

func (e *evaluation) pop() uint64 {
	v := e.peek(0)
	e.stack = e.stack[:max(len(e.stack)-1, 0)]
	return v
}

func (e *evaluation) load(op uint8) bool {
	switch {
	case op >= opLit0 && op <= opLit31:
		e.push(uint64(op - opLit0))
	case op >= opConst1u && op <= opConst8s:
		if size := uint64(1) << ((op - opConst1u) / 2); op%2 == 0 {
			e.push(e.code.Uint(size))
		} else {
			e.push(uint64(e.code.Int(size)))
		}
	case op == opConstu:
		e.push(e.code.ULEB())
	case op == opConsts:
		e.push(uint64(e.code.SLEB()))
	case op >= opBreg0 && op <= opBreg31, op == opBregx:
		register := int(op - opBreg0)
		if op == opBregx {
			register = int(e.code.ULEB())
		}
		value, ok := e.registers.Get(register)
		e.check(ok)
		e.push(value + uint64(e.code.SLEB()))
	case op == opDeref, op == opDerefSize:
		value, ok := e.memory.word(e.pop())
		if op == opDerefSize {
			value &= 1<<(8*uint(e.code.U8())) - 1
		}
		e.check(ok)
		e.push(value)
	default:
		return false
	}
	return true
}

func (e *evaluation) arrange(op uint8) bool {
	switch op {
	case opNop:
	case opDup:
		e.push(e.peek(0))
	case opDrop:
		e.pop()
	case opOver:
		e.push(e.peek(1))
	case opPick:
		e.push(e.peek(int(e.code.U8())))
	case opSwap:
		e.push(e.pop(), e.pop())
	case opRot:
		first, second, third := e.pop(), e.pop(), e.pop()
		e.push(first, third, second)
	case opSkip, opBra:
		if distance := e.code.Int(2); op == opSkip || e.pop() != 0 {
			e.code.Seek(e.code.Pos() + uint64(distance))
		}
	default:
		return false
	}
	return true
}

func (e *evaluation) unary(op uint8) bool {
	switch op {
	case opAbs:
		v := int64(e.pop())
		e.push(uint64(max(v, -v)))
	case opNeg:
		e.push(-e.pop())
	case opNot:
		e.push(^e.pop())
	case opPlusUconst:
		e.push(e.pop() + e.code.ULEB())
	default:
		return false
	}
	return true
}

var binaryOperations = map[uint8]func(a, b uint64) uint64{
	opAnd:   func(a, b uint64) uint64 { return a & b },
	opOr:    func(a, b uint64) uint64 { return a | b },
	opXor:   func(a, b uint64) uint64 { return a ^ b },
	opPlus:  func(a, b uint64) uint64 { return a + b },
	opMinus: func(a, b uint64) uint64 { return a - b },
	opMul:   func(a, b uint64) uint64 { return a * b },
	opDiv:   func(a, b uint64) uint64 { return uint64(int64(a) / int64(b)) },
	opMod:   func(a, b uint64) uint64 { return a % b },
	opShl:   func(a, b uint64) uint64 { return a << b },
	opShr:   func(a, b uint64) uint64 { return a >> b },
	opShra:  func(a, b uint64) uint64 { return uint64(int64(a) >> b) },
	opEq:    func(a, b uint64) uint64 { return truth(a == b) },
	opNe:    func(a, b uint64) uint64 { return truth(a != b) },
	opGe:    func(a, b uint64) uint64 { return truth(int64(a) >= int64(b)) },
	opGt:    func(a, b uint64) uint64 { return truth(int64(a) > int64(b)) },
	opLe:    func(a, b uint64) uint64 { return truth(int64(a) <= int64(b)) },
	opLt:    func(a, b uint64) uint64 { return truth(int64(a) < int64(b)) },
}

func (e *evaluation) binary(op uint8) bool {
	operation := binaryOperations[op]
	b, a := e.pop(), e.pop()
	if operation == nil || b == 0 && (op == opDiv || op == opMod) {
		return false
	}
	e.push(operation(a, b))
	return true
}

func truth(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}
