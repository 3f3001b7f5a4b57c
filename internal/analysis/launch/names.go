package launch

import (
	"fmt"
	"path"
	"slices"

	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/base/phrase"
)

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
	hosts := lists.Map(ranks, func(r *Rank) string { return r.Host })
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// Subject names ranks at the start of a sentence.
func Subject(ranks []*Rank) string {
	if len(ranks) == 0 {
		return "a rank"
	}
	first, hosts := ranks[0], phrase.FewOf(Hosts(ranks))
	switch {
	case first.Launch.Direct || first.Rank < 0:
		return fmt.Sprintf("%s (pid %d) on %s", path.Base(first.Program), first.PID, hosts)
	case len(ranks) == len(first.Launch.Ranks) && len(ranks) > 2:
		return fmt.Sprintf("all %d ranks", len(ranks))
	}
	return Numbered(Numbers(ranks)) + " on " + hosts
}

// Numbered names ranks by their sorted numbers alone.
func Numbered(numbers []int) string {
	if len(numbers) == 1 {
		return fmt.Sprint("rank ", numbers[0])
	}
	return "ranks " + phrase.Ranges(numbers, 6)
}
