package python

import (
	"cmp"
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
		if t.id != tid && (t.id != 0 || !s.recognises(t, native)) {
			continue
		}
		at := -1
		for n, r := range t.runs {
			if i := holder(native, r.anchor); i >= 0 {
				at = i
			} else if isOmitted(native, r.anchor) || t.runs[0].anchor == 0 && isOmittedByCount(native, n, len(t.runs)) {
				merged.Omitted += len(r.frames)
				continue
			} else {
				at = nextEvaluator(native, at)
			}
			after[at] = append(after[at], r.frames...)
		}
	}
	if len(after) == 0 && evaluators(native.Frames) > 0 {
		s.Missing = cmp.Or(s.Missing, s.unmatched)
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

// recognises tells a thread by its stack, since it has another id in another pid namespace.
// Before 3.11 nothing points into the stack, so it must be the only thread that runs Python.
func (s *Stacks) recognises(t thread, native unwind.Stack) bool {
	if t.runs[0].anchor != 0 {
		return holder(native, t.runs[0].anchor) >= 0
	}
	return len(s.threads) == 1 && s.Missing == nil && evaluators(native.Frames) == len(t.runs)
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

// isOmittedByCount is for runs that have no anchors. They go to the calls of the evaluator in order, from both ends.
func isOmittedByCount(s unwind.Stack, n, runs int) bool {
	return s.Omitted > 0 && n >= evaluators(s.Frames[:s.OmittedAt]) && runs-n > evaluators(s.Frames[s.OmittedAt:])
}

func isEvaluator(f unwind.Frame) bool { return Evaluates(f.Function) && !f.Inlined }

func evaluators(frames []unwind.Frame) (n int) {
	for _, f := range frames {
		if isEvaluator(f) {
			n++
		}
	}
	return n
}

// nextEvaluator places frames that no address does: after the next call of the
// evaluator, or else where the native frames end.
func nextEvaluator(s unwind.Stack, after int) int {
	if i := slices.IndexFunc(s.Frames[after+1:], isEvaluator); i >= 0 {
		return after + 1 + i
	}
	return len(s.Frames) - 1
}
