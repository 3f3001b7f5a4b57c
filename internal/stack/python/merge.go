package python

import (
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/internal/stack/unwind"
)

// Evaluates reports whether a native function is the evaluator, or a part of it.
func Evaluates(function string) bool { return strings.HasPrefix(function, Evaluator) }

// Merge returns the native stack of a thread with its Python frames. Each follows
// the call of the evaluator that runs it, so the innermost frame, and one that a
// signal interrupted, are always native.
func (s *Stacks) Merge(tid int, native unwind.Stack) unwind.Stack {
	if s == nil || len(native.Frames) == 0 {
		return native
	}
	merged := native
	after := map[int][]frame{}
	for _, t := range s.threads {
		// In another pid namespace, a thread is known only by its stack.
		if t.id != tid && (t.id != 0 || holder(native, t.runs[0].anchor) < 0) {
			continue
		}
		at := -1
		for _, r := range t.runs {
			if i := holder(native, r.anchor); i >= 0 {
				at = i
			} else if isOmitted(native, r.anchor) {
				merged.Omitted += len(r.frames)
				continue
			} else {
				at = nextEvaluator(native, at)
			}
			after[at] = append(after[at], r.frames...)
		}
	}
	merged.Frames = nil
	for i, f := range native.Frames {
		if i == native.FaultAt {
			merged.FaultAt = len(merged.Frames)
		}
		if i == native.OmittedAt {
			merged.OmittedAt = len(merged.Frames)
		}
		merged.Frames = append(merged.Frames, f)
		for _, p := range after[i] {
			merged.Frames = append(merged.Frames, unwind.Frame{Function: p.function, File: p.file, Line: p.line, Python: true})
		}
	}
	return merged
}

// holder returns the frame whose locals are at an address, or -1. Names would
// not do: a stripped interpreter has none for the evaluator's rarely run parts.
func holder(s unwind.Stack, address uint64) int {
	return slices.IndexFunc(s.Frames, func(f unwind.Frame) bool {
		return f.SP <= address && address < f.CallerSP && !f.Inlined && !f.Trampoline
	})
}

func isOmitted(s unwind.Stack, address uint64) bool {
	return s.Omitted > 0 && s.Frames[s.OmittedAt-1].CallerSP <= address && address < s.Frames[s.OmittedAt].SP
}

// nextEvaluator places frames that no address does: after the next call of the
// evaluator, or else where the native frames end.
func nextEvaluator(s unwind.Stack, after int) int {
	if i := slices.IndexFunc(s.Frames[after+1:], func(f unwind.Frame) bool { return Evaluates(f.Function) && !f.Inlined }); i >= 0 {
		return after + 1 + i
	}
	return len(s.Frames) - 1
}
