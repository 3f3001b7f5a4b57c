// Package torchlag finds the PyTorch worker that the others waited for in vain. It compares how far
// each had come in its process groups, by what they printed or by their flight recorders' dumps.
package torchlag

import (
	"cmp"
	"maps"
	"slices"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/hpc/torch"
)

// How is the way in which ranks held a collective up. An earlier one is surer.
type How int

// The ways to hold a collective up.
const (
	Differ  How = iota // they made another call, or gave it another size
	Absent             // they had not come to it
	Crossed            // that, since each waited in another group
	Silent             // they did not report on it, and the others did
	Behind             // they were still in it, and the others had finished it
	Stalled            // nothing sets any rank apart
)

// Lag is a collective that did not finish.
type Lag struct {
	How How
	// Ranks held it up, and Waiters waited in it. Both are sorted world ranks.
	Ranks, Waiters []int
	// Group is "" for the default group, or for one that is not known.
	Group string
	// Awaited is the waiters' call. Made is that of the first of Ranks: the one that differs, or its last. Either may be empty.
	Awaited, Made archive.FlightEntry
	// TimedOut means that the waiters said that they gave up, and Dumped that the rest comes from dumps.
	TimedOut, Dumped bool
}

// state is how far one rank had come in a group.
type state struct {
	enqueued int64 // -1 if unknown
	pending  bool
	call     archive.FlightEntry // the first that is pending, or else the last
}

type group struct {
	name    string
	onGloo  bool
	members map[int]bool // those that are certain
	states  map[int]state
}

func newGroup(name string) *group {
	return &group{name: name, members: map[int]bool{}, states: map[int]state{}}
}

func (g *group) ranks(match func(state) bool) []int {
	return lists.Where(slices.Sorted(maps.Keys(g.states)), func(rank int) bool { return match(g.states[rank]) })
}

// lag returns nil if no collective of the group is pending.
func (g *group) lag(w *World) *Lag {
	pending := g.ranks(func(s state) bool { return s.pending })
	if pending == nil {
		return nil
	}
	sequence := slices.Min(lists.Map(pending, func(rank int) int64 { return g.states[rank].call.Sequence }))
	waiters := g.ranks(func(s state) bool { return s.pending && s.call.Sequence == sequence })
	// A status line may be all that a waiter printed, and it names no call. One that made the wrong call may well have finished it.
	named := g.ranks(func(s state) bool { return s.call.Sequence == sequence && s.call.Name != "" })
	alike := lists.GroupBy(named, func(rank int) [2]string {
		c := g.states[rank].call
		if !torch.NeedsEqualInputs(c.Name) {
			c.Input = ""
		}
		return [2]string{c.Name, c.Input}
	})
	slices.SortStableFunc(alike, func(a, b []int) int { return len(b) - len(a) })
	l := &Lag{How: Stalled, Waiters: waiters, Group: g.name, Awaited: g.states[waiters[0]].call}
	if alike != nil {
		l.Awaited = g.states[alike[0][0]].call
	}
	blame := func(how How, ranks []int) *Lag {
		l.How, l.Ranks, l.Made = how, ranks, g.states[ranks[0]].call
		return l
	}
	absent := g.ranks(func(s state) bool { return s.enqueued >= 0 && s.enqueued < sequence && !s.pending })
	ahead := g.ranks(func(s state) bool { return s.call.Sequence > sequence || !s.pending && s.enqueued >= sequence })
	unheard := lists.Where(slices.Sorted(maps.Keys(g.members)), func(rank int) bool { _, heard := g.states[rank]; return !heard })
	silent := lists.Where(unheard, func(rank int) bool { return !w.Waiting[rank] })
	switch {
	case len(alike) > 1 && sequence > 0:
		l.Waiters = alike[0]
		blame(Differ, slices.Concat(alike[1:]...))
		if len(alike[1]) == len(alike[0]) { // neither side is the odd one
			l.Ranks = append(l.Ranks, alike[0]...)
		}
		slices.Sort(l.Ranks)
	case absent != nil:
		blame(Absent, absent)
	case silent != nil && w.trustsSilence(silent, len(g.states)+len(unheard)-len(silent)):
		blame(Silent, silent)
	case silent == nil && len(waiters) < len(ahead) && sequence > 0:
		blame(Behind, waiters).Waiters = ahead
	}
	return l
}

// choose returns the lag from which the others follow, or nil.
func choose(groups []*group, w *World) *Lag {
	slices.SortFunc(groups, func(a, b *group) int { return cmp.Compare(a.name, b.name) })
	lags := lists.Where(lists.Map(groups, func(g *group) *Lag { return g.lag(w) }), func(l *Lag) bool { return l != nil })
	if lags == nil {
		return nil
	}
	waitsIn := map[int]*Lag{}
	for _, l := range lags {
		for _, rank := range l.Waiters {
			waitsIn[rank] = l
		}
	}
	// A rank that waits in one group is not to blame for missing another.
	var crossed []int
	closed := true
	for _, l := range lags {
		if l.How != Absent && l.How != Silent {
			closed = false
		} else if free := lists.Where(l.Ranks, func(rank int) bool { return waitsIn[rank] == nil }); free != nil {
			if closed = false; free[0] != l.Ranks[0] {
				l.Made = archive.FlightEntry{}
			}
			l.Ranks = free
		} else {
			closed = closed && l.How == Absent
			crossed, l.How, l.Ranks = append(crossed, l.Ranks...), Stalled, nil
		}
	}
	best := slices.MinFunc(lags, func(a, b *Lag) int { return cmp.Compare(a.How, b.How) })
	if closed {
		best.Made = waitsIn[crossed[0]].Awaited
		slices.Sort(crossed)
		best.How, best.Ranks = Crossed, slices.Compact(crossed)
	}
	if best.Group == torch.DefaultGroup || best.Group == unnamed {
		best.Group = ""
	}
	return best
}

// World is what other witnesses know of the workers.
type World struct {
	Size int // at least
	// Waiting are the ranks that are known to have waited for others, and Outside those that are known not to.
	Waiting, Outside map[int]bool
}

// trustsSilence reports whether ranks were silent because they never came. A launcher may also have killed
// them before their own time was up, or their output may be elsewhere, so they must be the exception.
func (w *World) trustsSilence(silent []int, heard int) bool {
	return 2*len(silent) <= heard || !slices.ContainsFunc(silent, func(rank int) bool { return !w.Outside[rank] })
}

// maxMembers bounds the ranks that a forged size makes up, in all groups together.
const maxMembers = 1 << 20

// addAll makes every rank of the world a member.
func (g *group) addAll(w *World) {
	size := w.Size
	for rank := range g.states {
		size = max(size, rank+1)
	}
	for rank := range min(size, maxMembers) {
		g.members[rank] = true
	}
}
