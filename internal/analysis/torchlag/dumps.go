package torchlag

import (
	"maps"
	"slices"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/hpc/torch"
)

// patience is how long a collective must have waited for a rank when that rank wrote
// its dump. Healthy workers come to a collective at slightly different times too.
const patience = time.Second

// FromDumps returns the lag that the dumps show, or nil. gaveUp means that the workers are known to have failed.
func FromDumps(dumps []archive.FlightDump, w *World, gaveUp bool) *Lag {
	groups, written, room := map[string]*group{}, map[int]time.Time{}, maxMembers
	for _, d := range dumps {
		written[d.Rank] = d.Time
		for _, stored := range d.Groups {
			g := groups[stored.Name]
			if g == nil {
				g = newGroup(stored.Name)
				groups[stored.Name] = g
			}
			if g.onGloo = g.onGloo || stored.Backend == torch.Gloo; len(g.members) == 0 {
				for _, run := range stored.Members {
					for i := 0; i < run.Count && room > 0 && run.First+i*run.Stride >= 0; i, room = i+1, room-1 {
						g.members[run.First+i*run.Stride] = true
					}
				}
			}
			s := state{enqueued: stored.Enqueued, pending: stored.Completed < stored.Enqueued}
			if stored.Collective != nil {
				s.call = *stored.Collective
			} else if s.pending {
				s.call.Sequence = stored.Completed + 1
			}
			g.states[d.Rank] = s
		}
	}
	all := slices.Collect(maps.Values(groups))
	for _, g := range all {
		if gaveUp && g.onGloo {
			g.reopenLast()
		}
		if g.name == torch.DefaultGroup {
			g.addAll(w)
		}
		// A member whose dump is too early to tell, or has lost the group's entries, is neither absent nor silent.
		since := g.pendingSince()
		for rank, s := range g.states {
			if at := written[rank]; !at.IsZero() && at.Before(since.Add(patience)) && (!gaveUp || !s.pending) {
				delete(g.states, rank)
			}
		}
		maps.DeleteFunc(g.members, func(rank int, _ bool) bool { _, dumped := written[rank]; return dumped || !gaveUp })
	}
	l := choose(all, w)
	if l != nil {
		l.Dumped = true
	}
	return l
}

// pendingSince returns when the first of the group's pending collectives was enqueued, or the zero time.
func (g *group) pendingSince() (since time.Time) {
	for _, s := range g.states {
		if s.pending && !s.call.Time.IsZero() && (since.IsZero() || s.call.Time.Before(since)) {
			since = s.call.Time
		}
	}
	return since
}

// reopenLast takes the group's last collective for pending unless all its members made it and none is in
// it. gloo counts a collective as completed once it has given up on it.
func (g *group) reopenLast() {
	var last archive.FlightEntry
	for _, s := range g.states {
		if s.call.Sequence > last.Sequence {
			last = s.call
		}
	}
	differs := func(s state) bool {
		return s.pending || s.call.Sequence != last.Sequence || s.call.Name != last.Name || torch.NeedsEqualInputs(last.Name) && s.call.Input != last.Input
	}
	if g.ranks(differs) == nil {
		return
	}
	for rank, s := range g.states {
		s.pending = s.pending || s.call.Sequence == last.Sequence
		g.states[rank] = s
	}
}
