package triage

import (
	"cmp"
	"fmt"
	"slices"
)

// Wait is the ranks that were in one MPI call from one place, or in none.
type Wait struct {
	Call  string // "" for ranks in their own code
	Ranks []*Rank
}

// position tells places apart as a person would: by the MPI call and the
// application's line, not by where the library happened to be.
func position(s *Stack, withPython bool) string {
	at := ""
	if i := slices.IndexFunc(s.Frames, func(f Frame) bool { return f.Layer == Application && f.Module != "" }); i >= 0 {
		f := s.Frames[i]
		if at = f.Module + " " + f.Offset; f.Line > 0 {
			at = fmt.Sprintf("%s:%d", f.File, f.Line)
		}
	}
	if i := s.pythonCaller(); withPython && i >= 0 {
		at += " " + s.Frames[i].Place()
	}
	return s.Call + " " + at
}

// allShowPython reports whether ranks may be compared by their lines of Python.
// If only some show them, that alone would set them apart.
func allShowPython(ranks ...*Rank) bool {
	return !slices.ContainsFunc(ranks, func(r *Rank) bool { return r.fate.stack.lacksPython() })
}

// Waits groups the ranks that were still running at the end, largest group first.
func (l *Launch) Waits() []Wait {
	var waits []Wait
	index, withPython := map[string]int{}, allShowPython(l.Ranks...)
	for _, r := range l.Ranks {
		s := r.fate.stack
		if r.fate.way == exited || len(s.Frames) == 0 {
			continue
		}
		key := "" // ranks that compute are rarely on the same line
		if s.Call != "" {
			key = position(s, withPython)
		}
		i, ok := index[key]
		if !ok {
			i = len(waits)
			index[key], waits = i, append(waits, Wait{Call: s.Call})
		}
		waits[i].Ranks = append(waits[i].Ranks, r)
	}
	slices.SortStableFunc(waits, func(a, b Wait) int {
		return cmp.Or(cmp.Compare(len(b.Ranks), len(a.Ranks)), cmp.Compare(b.Call, a.Call))
	})
	return waits
}

// oddRanks returns the few that were elsewhere while most waited in one MPI call.
func oddRanks(waits []Wait) (odd []*Rank) {
	if len(waits) < 2 || waits[0].Call == "" {
		return nil
	}
	for _, w := range waits[1:] {
		odd = append(odd, w.Ranks...)
	}
	// With half waiting and half not, it is those who compute that are waited for.
	if most := len(waits[0].Ranks); len(odd) > most || len(odd) == most && (len(waits) > 2 || waits[1].Call != "") {
		return nil
	}
	slices.SortFunc(odd, func(a, b *Rank) int { return cmp.Compare(a.Rank, b.Rank) })
	return odd
}

// describeWaits continues a sentence that says why Slurm ended the job.
func describeWaits(waits []Wait, odd []*Rank) string {
	if len(waits) == 0 {
		return ""
	}
	most := waits[0]
	count := fmt.Sprintf("%d ranks", len(most.Ranks))
	if len(most.Ranks) == 1 {
		count = subject(most.Ranks)
	} else if len(waits) == 1 {
		count = "all " + count
	}
	text := fmt.Sprintf(" with %s waiting%s", count, location(most.Ranks[0].fate.stack, " "))
	switch {
	case most.Call == "" && len(most.Ranks) == 1:
		return fmt.Sprintf(" with %s%s", count, location(most.Ranks[0].fate.stack, " "))
	case most.Call == "":
		return fmt.Sprintf(" with %s outside MPI", count)
	case odd == nil && len(waits) > 1:
		return text + ", and the others elsewhere"
	case odd == nil:
		return text
	case len(waits) == 2 && (len(odd) == 1 || waits[1].Call != ""):
		return fmt.Sprintf("%s, and %s%s", text, subject(odd), location(odd[0].fate.stack, " "))
	}
	return fmt.Sprintf("%s, and %s elsewhere", text, subject(odd))
}

// hang completes the verdict on a launch that was ended from outside.
func hang(v *Verdict, l *Launch) *Verdict {
	waits := l.Waits()
	odd := oddRanks(waits)
	v.Hang, v.Summary = true, v.Summary+describeWaits(waits, odd)
	v.blame(l, odd, "")
	// The phase of a hang is that of those who wait.
	if len(waits) > 0 && waits[0].Call != "" {
		v.Phase = phaseOf(waits[0].Ranks[0])
	}
	return v
}
