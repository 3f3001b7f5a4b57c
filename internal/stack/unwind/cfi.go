package unwind

import "github.com/jobcrash/jobcrash/internal/stack/symbols/cfi"

// followCFI applies a row of call frame information. It changes f only if it steps.
func (w *walker) followCFI(f *frame, row *cfi.Row) outcome {
	returnSaved := false
	for _, rule := range row.Rules {
		if rule.Register == row.ReturnAddress {
			if returnSaved = true; rule.Kind == cfi.Undefined {
				return outermost
			}
		}
	}
	cfa, ok := w.frameAddress(f, row)
	// Only a function that has called no other can still have its return
	// address where the call put it.
	if !ok || !returnSaved && (!f.interrupted || row.ReturnAddress == w.pc) {
		return stuck
	}

	caller := f.registers
	caller.Set(w.sp, cfa)
	for _, rule := range row.Rules {
		if value, ok := w.recover(f, rule, cfa); ok {
			caller.Set(rule.Register, value)
		} else {
			caller.Forget(rule.Register)
		}
	}
	pc, ok := caller.Get(row.ReturnAddress)
	// A thread's first frame says so in its rules. A return address of zero is
	// more often an array that ran over.
	if !ok || pc == 0 && !row.Signal {
		return stuck
	}
	sp, _ := f.registers.Get(w.sp)
	if next, ok := caller.Get(w.sp); !ok || next <= sp && !f.interrupted && !row.Signal {
		return stuck
	}
	caller.Set(w.pc, w.stripSignature(pc))
	*f = frame{registers: caller, method: ByCFI, interrupted: row.Signal}
	return stepped
}

func (w *walker) knowsCFA(f *frame, row *cfi.Row) bool {
	_, ok := w.frameAddress(f, row)
	return ok
}

// frameAddress computes the CFA: the stack pointer as it was before the call.
func (w *walker) frameAddress(f *frame, row *cfi.Row) (uint64, bool) {
	if row.CFA.Kind == cfi.IsExpression {
		return w.evaluate(row.CFA.Expression, &f.registers)
	}
	if f.looseSP && row.CFA.From == w.sp {
		// The frame pointer points at its own saved value, whose place the row gives.
		for _, rule := range row.Rules {
			if rule.Register == w.fp && rule.Kind == cfi.AtOffset {
				fp, ok := f.registers.Get(w.fp)
				return fp - uint64(rule.Offset), ok
			}
		}
		return 0, false
	}
	base, ok := f.registers.Get(row.CFA.From)
	return base + uint64(row.CFA.Offset), ok
}

func (w *walker) recover(f *frame, rule cfi.Rule, cfa uint64) (uint64, bool) {
	switch rule.Kind {
	case cfi.AtOffset:
		return w.saved(f, rule.Register, cfa+uint64(rule.Offset))
	case cfi.IsOffset:
		return cfa + uint64(rule.Offset), true
	case cfi.IsRegister:
		return f.registers.Get(rule.From)
	case cfi.AtExpression:
		if addr, ok := w.evaluate(rule.Expression, &f.registers, cfa); ok {
			return w.saved(f, rule.Register, addr)
		}
	case cfi.IsExpression:
		return w.evaluate(rule.Expression, &f.registers, cfa)
	}
	return 0, false
}

// saved reads a register from the stack. In an epilogue the rules go on
// naming slots that were already popped. A sample has nothing below sp, but
// then the register has its value back.
func (w *walker) saved(f *frame, register int, addr uint64) (uint64, bool) {
	value, ok := w.word(addr)
	if sp, _ := f.registers.Get(w.sp); !ok && f.interrupted && addr < sp && register != w.pc {
		return f.registers.Get(register)
	}
	return value, ok
}
