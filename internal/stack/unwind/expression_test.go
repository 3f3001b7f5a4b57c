package unwind

import (
	"testing"

	"github.com/jobcrash/jobcrash/internal/stack/procstate"
)

func evaluate(code []byte) (uint64, bool) {
	var registers procstate.Registers
	registers.Set(7, 0x1000)
	registers.Set(16, 0x200b)
	m := memory{source: procstate.Segments{{Address: 0x1008, Data: []byte{1, 2, 0, 0, 0, 0, 0, 0}}}}
	return m.evaluate(code, &registers)
}

// plt is what linkers emit for a procedure linkage table: sp+8, and 8 more once an entry has pushed.
var plt = []byte{opBreg0 + 7, 8, opBreg0 + 16, 0, opLit0 + 15, opAnd, opLit0 + 11, opGe, opLit0 + 3, opShl, opPlus}

func TestExpressions(t *testing.T) {
	for want, code := range map[uint64][]byte{
		0x1010: plt,
		0x201:  {opBregx, 7, 8, opDeref},
		1:      {opConst1u + 2, 0x08, 0x10, opDerefSize, 1},
		3:      {opConst1u + 1, 0xfa, opLit0 + 2, opDiv, opAbs},
		2:      {opLit0 + 1, opLit0 + 2, opLit0 + 3, opRot},
		5:      {opLit0 + 2, opLit0 + 7, opSwap, opMinus, opNeg, opDup, opBra, 1, 0, opNot, opNeg, opNop, opNeg, opAbs},
	} {
		if got, ok := evaluate(code); got != want || !ok {
			t.Errorf("% x gives %#x, %v; want %#x", code, got, ok, want)
		}
	}
	for why, code := range map[string][]byte{
		"nothing": {}, "an endless loop": {opSkip, 0xfd, 0xff}, "division by zero": {opLit0 + 1, opLit0, opDiv},
		"an unknown register": {opBreg0, 0}, "missing memory": {opLit0, opDeref}, "too few operands": {opLit0, opPlus},
		"an unknown operation": {opLit0, opLit0, 0xe0},
	} {
		if got, ok := evaluate(code); ok {
			t.Errorf("%s gives %#x", why, got)
		}
	}
}

func FuzzExpression(f *testing.F) {
	f.Add(plt)
	f.Fuzz(func(t *testing.T, code []byte) {
		if _, ok := evaluate(code); ok && len(code) == 0 {
			t.Error("no code gave a value")
		}
	})
}
