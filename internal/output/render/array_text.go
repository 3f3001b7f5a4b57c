package render

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/base/phrase"
	"github.com/jobcrash/jobcrash/internal/hpc/shell"
)

// What fits a screen, of an array.
const (
	shownCauses     = 8
	shownRanges     = 12
	shownUnreadable = 3
)

// ShowArray writes the causes, the commonest first, and then what reruns the elements.
// flags are those that a command needs to find the same array.
func ShowArray(w io.Writer, s *ArraySummary, flags []string, full bool) {
	causes, ranges, unreadable := shownCauses, shownRanges, shownUnreadable
	if full {
		causes, ranges, unreadable = math.MaxInt, math.MaxInt, math.MaxInt
	}
	a, name := s.Array, ""
	if a.Name != "" {
		name = " (" + a.Name + ")"
	}
	printf(w, "Job %d%s is an array in which %d elements failed.", a.ID, name, len(a.Failed))
	for _, c := range s.Groups[:min(causes, len(s.Groups))] {
		where := ""
		if c.Count > 1 {
			where = c.describeHosts()
		}
		printf(w, "\n%s [%s]%s", countElements(c.Count), phrase.Ranges(c.Indexes, ranges), where)
		printf(w, "  %s: %s.", c.Example, c.Summary)
		if len(c.provisional) > 0 {
			printf(w, "  This is provisional for [%s]: not every node has reported.", phrase.Ranges(c.provisional, ranges))
		}
		printf(w, "  Next: %s", shell.Quote(append([]string{"jobcrash", "show", c.Example}, flags...)...))
	}
	if rest := s.Groups[min(causes, len(s.Groups)):]; len(rest) > 0 {
		others := slices.Concat(lists.Map(rest, func(c Cause) []int { return c.Indexes })...)
		slices.Sort(others)
		printf(w, "\n%s [%s] failed in other ways; --full lists them all", countElements(len(others)), phrase.Ranges(others, ranges))
	}
	if n := len(s.Unreadable); n > 0 {
		printf(w, "\n%s [%s] could not be read", countElements(n), phrase.Ranges(lists.Map(s.Unreadable, func(u Unreadable) int { return u.Index }), ranges))
		for _, u := range s.Unreadable[:min(unreadable, n)] {
			printf(w, "  %s", strings.ReplaceAll(u.Error, "\n", "; "))
		}
	}
	printf(w, "")
	note := func(indexes []int, format string) {
		if len(indexes) > 0 {
			printf(w, format, phrase.Ranges(indexes, ranges))
		}
	}
	note(a.Repeated, "[%s] failed more than once; the latest attempt counts here.")
	note(a.Requeued, "Slurm requeued [%s], so a later attempt may have succeeded.")
	note(a.Earlier, "An earlier array had this id too; its failures, [%s], are left out.")
	printf(w, "The store holds only failed elements; sacct tells which others succeeded, still run or never started.")
	printf(w, "To rerun these, give sbatch --array=%s", a.Rerun)
}

func countElements(n int) string {
	if n == 1 {
		return "1 element"
	}
	return fmt.Sprint(n, " elements")
}
