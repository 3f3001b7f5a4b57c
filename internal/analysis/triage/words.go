package triage

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
)

// Ranges writes sorted numbers as "0-36,38", and at most that many ranges of them.
func Ranges(numbers []int, most int) string {
	var ranges []string
	for i := 0; i < len(numbers); i++ {
		if len(ranges) == most {
			return strings.Join(ranges, ",") + ",..."
		}
		first := numbers[i]
		for i+1 < len(numbers) && numbers[i+1] <= numbers[i]+1 {
			i++
		}
		if ranges = append(ranges, strconv.Itoa(first)); numbers[i] > first {
			ranges[len(ranges)-1] += "-" + strconv.Itoa(numbers[i])
		}
	}
	return strings.Join(ranges, ",")
}

// FewOf lists the first few names and counts the rest.
func FewOf(names []string) string {
	const few = 3
	if len(names) > few+1 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
	}
	return strings.Join(names, ", ")
}

// Numbers returns the ranks' numbers, sorted, each once.
func Numbers(ranks []*Rank) []int {
	numbers := make([]int, 0, len(ranks))
	for _, r := range ranks {
		if r.Rank >= 0 {
			numbers = append(numbers, r.Rank)
		}
	}
	slices.Sort(numbers)
	return slices.Compact(numbers)
}

// Hosts returns the ranks' hosts, sorted, each once.
func Hosts(ranks []*Rank) []string {
	hosts := make([]string, len(ranks))
	for i, r := range ranks {
		hosts[i] = r.Host
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// subject names ranks at the start of a sentence.
func subject(ranks []*Rank) string {
	if len(ranks) == 0 {
		return "a rank"
	}
	first, hosts := ranks[0], FewOf(Hosts(ranks))
	switch {
	case first.Launch.Direct || first.Rank < 0:
		return fmt.Sprintf("%s (pid %d) on %s", path.Base(first.Program), first.PID, hosts)
	case len(ranks) == 1:
		return fmt.Sprintf("rank %d on %s", first.Rank, hosts)
	case len(ranks) == len(first.Launch.Ranks) && len(ranks) > 2:
		return fmt.Sprintf("all %d ranks", len(ranks))
	}
	return fmt.Sprintf("ranks %s on %s", Ranges(Numbers(ranks), 6), hosts)
}

// location says where a stack is, behind separator, or returns "": its innermost
// place, and the line of Python that led there.
func location(s *Stack, separator string) string {
	caller := s.pythonCaller()
	switch {
	case caller < 0 || caller == s.Culprit() && !s.raised:
		return innermostPlace(s, separator)
	case s.raised && s.Call == mpi.Finalize:
		return fmt.Sprintf("%sin %s, after an exception in %s", separator, s.Call, s.Frames[caller])
	case s.raised:
		return fmt.Sprintf("%safter an exception in %s", separator, s.Frames[caller])
	case s.Frames[s.Culprit()].Python && s.Call != "" && s.Call != mpi.Abort && s.CallAt < s.Culprit():
		return fmt.Sprintf("%sin %s, called from %s", separator, s.Call, s.Frames[caller])
	}
	return fmt.Sprintf("%s, called from %s", innermostPlace(s, separator), s.Frames[caller])
}

// innermostPlace is the application's innermost frame, and what it had called or was called within.
func innermostPlace(s *Stack, separator string) string {
	i := s.Culprit()
	switch {
	case len(s.Frames) == 0:
		return ""
	case i < 0 && s.Call != "":
		return separator + "in " + s.Call
	case i < 0:
		return separator + "in " + s.Frames[0].String()
	case s.Call != "" && s.CallAt > i:
		return fmt.Sprintf("%sin %s, in %s", separator, s.Frames[i], s.Call)
	case s.Call != "" && s.Call != mpi.Abort:
		return fmt.Sprintf("%sin %s, called from %s", separator, s.Call, s.Frames[i])
	case i > 0 && s.Frames[0].Module == "":
		return fmt.Sprintf("%sin a call to %s from %s", separator, s.Frames[0].Offset, s.Frames[i])
	}
	return separator + "in " + s.Frames[i].String()
}

// The phases of an MPI program.
const (
	PhaseInit     = "init"
	PhaseRunning  = "running"
	PhaseFinalize = "finalize"
)

func phaseOf(r *Rank) string {
	switch {
	case !r.Launch.MPI || len(r.Frames) == 0:
		return ""
	case r.fate.stack.Call == mpi.Init:
		return PhaseInit
	case r.fate.stack.Call == mpi.Finalize:
		return PhaseFinalize
	}
	return PhaseRunning
}
