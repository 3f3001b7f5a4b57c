package unwind

import "github.com/jobcrash/jobcrash/internal/stack/procstate"

// followReturnAddress leaves code that has no unwind information and has made
// no frame: the target of a null or wild pointer, or a leaf function.
func (w *walker) followReturnAddress(f *frame, pc uint64) bool {
	sp, _ := f.registers.Get(w.sp)
	target, ok := f.registers.Get(w.link)
	if w.link < 0 {
		target, ok = w.word(sp)
		sp += 8
	}
	target = w.stripSignature(target)
	if _, known := w.space.Find(target - 1); !ok || !known {
		return false
	}
	if loaded, ok := w.space.Find(pc); ok {
		// In real code the word may be a leftover, so it must return from a
		// call of this very function, which no frame record has yet taken over.
		start, named := loaded.FunctionStart(pc - loaded.Bias)
		called, direct := w.callTarget(w, target)
		fp, _ := f.registers.Get(w.fp)
		recorded, _ := w.word(fp + 8)
		if !named || !direct || called != start+loaded.Bias || w.stripSignature(recorded) == target {
			return false
		}
	}
	f.registers.Set(w.sp, sp)
	f.registers.Set(w.pc, target)
	f.method, f.interrupted = ByReturnAddress, false
	return true
}

// followFramePointer follows the record of two words, the caller's frame
// pointer and the return address, that both CPUs use.
func (w *walker) followFramePointer(f *frame) bool {
	sp, _ := f.registers.Get(w.sp)
	fp, _ := f.registers.Get(w.fp)
	next, pc, ok := w.frameRecord(fp, sp)
	if !ok || !w.leadsToCode(next, pc, fp) {
		return false
	}
	// What else the function saved, and where, is not known.
	var caller procstate.Registers
	caller.Set(w.pc, pc)
	caller.Set(w.sp, fp+16)
	caller.Set(w.fp, next)
	// On arm64 the record may lie anywhere in its frame.
	*f = frame{registers: caller, method: ByFramePointer, looseSP: w.link >= 0}
	return true
}

func (w *walker) frameRecord(fp, floor uint64) (next, pc uint64, ok bool) {
	if fp < floor || fp%8 != 0 || fp+16 < fp {
		return 0, 0, false
	}
	if next, ok = w.word(fp); ok {
		pc, ok = w.word(fp + 8)
	}
	return next, w.stripSignature(pc), ok && pc != 0
}

// leadsToCode tells a chain of frames from data that the register happens to
// point at. Generated code is in no module, so a few such links are allowed.
func (w *walker) leadsToCode(next, pc, fp uint64) bool {
	const maxGenerated = 32
	for range maxGenerated {
		if _, ok := w.space.Find(pc - 1); ok {
			return true
		}
		after, target, ok := w.frameRecord(next, fp+16)
		if !ok {
			break
		}
		fp, next, pc = next, after, target
	}
	return false
}
