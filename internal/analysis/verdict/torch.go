package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/backtrace"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/analysis/torchlag"
	"github.com/jobcrash/jobcrash/internal/analysis/witness"
	"github.com/jobcrash/jobcrash/internal/base/lists"
)

func lagged(f *witness.Fact) bool { return f.Lag != nil }

// describeLag says which of PyTorch's workers held a collective up, and where that worker was.
func describeLag(f *witness.Fact) string {
	l, who, waiters := f.Lag, "", "workers"
	if len(f.Origins) > 0 && len(f.Origins) == len(l.Ranks) {
		who = launch.Subject(f.Origins)
	} else if l.Ranks != nil {
		who = launch.Numbered(l.Ranks)
	}
	if l.Waiters != nil {
		waiters = launch.Numbered(l.Waiters)
	}
	if waited := " waited"; l.How != torchlag.Differ && l.How != torchlag.Behind {
		if l.TimedOut {
			waited = " gave up waiting"
		}
		waiters += waited
	}
	call := callName(l.Awaited) + numbering(l) + calledFrom(l.Awaited)
	var text string
	switch l.How {
	case torchlag.Differ:
		odd := lists.Where(l.Ranks, func(rank int) bool { _, waits := slices.BinarySearch(l.Waiters, rank); return !waits })
		text = fmt.Sprintf("the collectives differ%s: %s called %s, and %s called %s", numbering(l), launch.Numbered(odd), sizedCall(l.Made, l.Awaited), waiters, sizedCall(l.Awaited, l.Made))
	case torchlag.Absent:
		text = fmt.Sprintf("%s never reached the call in which %s: %s", who, waiters, call)
	case torchlag.Crossed:
		text = fmt.Sprintf("%s waited for each other in different process groups: in %s, and in %s", who, call, callName(l.Made)+calledFrom(l.Made))
	case torchlag.Silent:
		text = fmt.Sprintf("%s left no word, and so most likely never reached the call in which %s: %s", who, waiters, call)
	case torchlag.Behind:
		text = fmt.Sprintf("%s did not finish a call that %s had finished: %s", who, waiters, call)
	default:
		text = fmt.Sprintf("%s in %s, and nothing shows which rank held that up", waiters, call)
	}
	if l.How == torchlag.Absent || l.How == torchlag.Silent {
		text += whereabouts(f)
	}
	if f.EndsJob() {
		return sentence(f) + ", and " + text
	}
	return text + aftermath(f)
}

func callName(c archive.FlightEntry) string {
	return fmt.Sprintf("%.60s", cmp.Or(c.Name, "a collective"))
}

func numbering(l *torchlag.Lag) string {
	switch {
	case l.Awaited.Sequence == 0:
		return ""
	case l.Group != "":
		return fmt.Sprintf(" (collective %d of process group %.60s)", l.Awaited.Sequence, l.Group)
	}
	return fmt.Sprintf(" (collective %d)", l.Awaited.Sequence)
}

func calledFrom(c archive.FlightEntry) string {
	if s := backtrace.OfPython(c.Frames); s.PythonCaller() >= 0 {
		return " from " + s.Frames[s.PythonCaller()].String()
	}
	return ""
}

// sizedCall gives a call's size if its name does not set it apart from the other.
func sizedCall(c, other archive.FlightEntry) string {
	if c.Name != other.Name {
		return callName(c) + calledFrom(c)
	}
	count, datatype, _ := strings.Cut(c.Input, " ")
	noun := "elements"
	if count == "1" {
		noun = "element"
	}
	if datatype != "" {
		noun += " of " + datatype
	}
	return fmt.Sprintf("%s with %.20s %.40s%s", callName(c), count, noun, calledFrom(c))
}

// whereabouts says where the first rank that was missed had been last.
func whereabouts(f *witness.Fact) string {
	if len(f.Origins) > 0 {
		r := f.Origins[0]
		if who := launch.Numbered([]int{r.Rank}); r.Role == launch.RoleFinished {
			return "; " + who + " had exited"
		} else if place := r.Stack.Location(" "); place != "" {
			return "; " + who + " was" + place
		}
	}
	if made := f.Lag.Made; made.Name != "" {
		return "; the last collective of " + launch.Numbered(f.Lag.Ranks[:1]) + " in that group was " + callName(made) + calledFrom(made)
	}
	return ""
}
