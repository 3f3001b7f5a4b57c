package render

import (
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/jobcrash/jobcrash/internal/analysis/backtrace"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/base/phrase"
	"github.com/jobcrash/jobcrash/internal/hpc/shell"
)

// Stacks is the threads of some ranks and launchers, and the JSON of stacks.
type Stacks struct {
	Schema    int              `json:"schema"`
	Ranks     []RankStacks     `json:"ranks"`
	Launchers []LauncherStacks `json:"launchers"`
}

// RankStacks is a rank with its threads.
type RankStacks struct {
	launch.Entry
	Threads []launch.Thread `json:"threads"`
	Of      *launch.Rank    `json:"-"`
}

// LauncherStacks is a launcher with its threads.
type LauncherStacks struct {
	*launch.Launcher
	Threads []launch.Thread `json:"threads"`
}

// Write prints the stacks. Ranks whose threads are all alike are printed once.
func (s *Stacks) Write(w io.Writer) {
	texts, numbers := map[string]int{}, map[*backtrace.Stack]int{}
	groups := lists.GroupBy(s.Ranks, func(r RankStacks) string {
		key := r.Role + r.End
		for _, t := range r.Threads {
			if numbers[t.Stack] == 0 {
				var text strings.Builder
				if writeStack(&text, t.Stack); texts[text.String()] == 0 {
					texts[text.String()] = len(texts) + 1
				}
				numbers[t.Stack] = texts[text.String()]
			}
			key += fmt.Sprint(" ", numbers[t.Stack])
		}
		return key
	})
	for i, group := range groups {
		if i > 0 {
			printf(w, "")
		}
		writeGroup(w, group)
	}
	for _, l := range s.Launchers {
		printf(w, "\nThe %s on %s, pid %d (%s): %s", l.Role, l.Host, l.PID, l.End, shell.Quote(l.Command...))
		writeThreads(w, l.Threads, true)
	}
}

func writeGroup(w io.Writer, group []RankStacks) {
	first := group[0]
	ranks := lists.Map(group, func(r RankStacks) *launch.Rank { return r.Of })
	state, hosts := first.Role, phrase.FewOf(launch.Hosts(ranks))
	if first.End != first.Role {
		state += ", " + first.End
	}
	if numbers := launch.Numbers(ranks); len(group) == 1 {
		printf(w, "%s on %s, pid %d (%s)", rankName(first.Of), hosts, first.PID, state)
	} else if len(numbers) == 0 {
		printf(w, "%d processes on %s (%s)", len(group), hosts, state)
	} else {
		printf(w, "Ranks %s on %s (%s)", phrase.Ranges(numbers, len(ranks)), hosts, state)
	}
	writeThreads(w, first.Threads, len(group) == 1)
}

// rankName names a process that is no rank by its program.
func rankName(r *launch.Rank) string {
	if r.Rank < 0 {
		return path.Base(r.Program)
	}
	return fmt.Sprint("Rank ", r.Rank)
}

func writeThreads(w io.Writer, threads []launch.Thread, withIDs bool) {
	if len(threads) == 0 {
		printf(w, "  no stack was recorded")
	}
	for i, t := range threads {
		if withIDs {
			printf(w, " thread %d", t.ID)
		} else {
			printf(w, " thread %d of %d", i+1, len(threads))
		}
		writeStack(w, t.Stack)
	}
}
