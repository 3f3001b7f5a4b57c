package torchlag

import (
	"cmp"
	"maps"
	"slices"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/hpc/torch"
)

// unnamed stands for the group of a message that names none.
const unnamed = "?"

// A voice is one rank's message.
type voice struct {
	*joblog.Progress
	joblog.Reporter
}

// voicesOf gives each reporter a world rank, or leaves it out. Old releases print
// only the rank in the group, which is all that there is to go by unless two ranks share one.
func voicesOf(t *joblog.Timeout) (all []voice) {
	for _, e := range t.Said {
		for _, r := range e.Chorus.Reporters {
			all = append(all, voice{&e.Chorus.Progress, r})
		}
	}
	if labelled := lists.Where(all, func(v voice) bool { return v.World >= 0 }); labelled != nil {
		return labelled
	}
	said := map[int]joblog.Progress{}
	for i, v := range all {
		if all[i].World = v.Local; v.Says != joblog.TimedOut || v.Local < 0 {
			continue
		} else if earlier, met := said[v.Local]; met && earlier != *v.Progress {
			return nil
		}
		said[v.Local] = *v.Progress
	}
	return lists.Where(all, func(v voice) bool { return v.World >= 0 })
}

// Reporters returns the ranks that said that they gave up waiting.
func Reporters(t *joblog.Timeout) map[int]bool {
	ranks := map[int]bool{}
	for _, v := range voicesOf(t) {
		if v.Says == joblog.TimedOut || v.Says == joblog.Missing {
			ranks[v.World] = true
		}
	}
	for _, e := range t.Lost {
		if e.Rank >= 0 {
			ranks[e.Rank] = true
		}
	}
	return ranks
}

// FromMessages returns the lag that the workers' messages show.
func FromMessages(t *joblog.Timeout, w *World) *Lag {
	voices := voicesOf(t)
	l := choose(groupsOf(voices, w, t.Cut), w)
	if l == nil {
		l = &Lag{How: Stalled}
	}
	// gloo's messages name no collective, and one that gives up ends the others' wait.
	if l.Awaited.Sequence == 0 {
		l.Waiters = slices.Sorted(maps.Keys(w.Waiting))
	}
	// PyTorch's own finding counts within a group too.
	if !slices.ContainsFunc(voices, func(v voice) bool { return v.Local >= 0 && v.Local != v.World }) && l.How > Absent {
		if said, ranks := named(t); ranks != nil && !slices.ContainsFunc(ranks, func(rank int) bool { return w.Waiting[rank] }) {
			l.How, l.Ranks, l.Awaited.Name = Absent, ranks, cmp.Or(l.Awaited.Name, said.Call)
		}
	}
	for _, e := range t.Lost {
		if l.Awaited.Frames == nil && e.Kind == joblog.PythonTraceback && (e.Rank < 0 || slices.Contains(l.Waiters, e.Rank)) {
			readTraceback(&l.Awaited, e.Frames)
		}
	}
	l.TimedOut = true
	return l
}

func readTraceback(call *archive.FlightEntry, frames []joblog.Frame) {
	name := ""
	for _, f := range frames {
		name = cmp.Or(torch.PythonCall(f.File, f.Function), name)
		call.Frames = append(call.Frames, archive.Frame{Module: archive.None, Function: f.Function, File: f.File, Line: f.Line, Python: true})
	}
	call.Name = cmp.Or(call.Name, name)
}

// named returns the ranks that PyTorch says were missing. Those that had finished a
// collective in which others still were cannot be blamed for not joining the next.
func named(t *joblog.Timeout) (*joblog.Progress, []int) {
	for _, e := range t.Said {
		said := &e.Chorus.Progress
		if said.Says == joblog.Missing && !slices.ContainsFunc(t.Said, func(o joblog.Event) bool {
			return o.Chorus.Says == joblog.Unfinished && o.Chorus.Sequence < said.Sequence
		}) {
			return said, said.Named()
		}
	}
	return nil, nil
}

// transfers are numbered apart from the collectives, and for each pair of ranks.
var transfers = []string{"send", "recv", "coalesced"}

func groupsOf(voices []voice, w *World, cut bool) []*group {
	type work struct {
		rank     int
		sequence int64
	}
	// The watchdog names the call in one line and the group in the next.
	calls, groupOf := map[work]*joblog.Progress{}, map[work]string{}
	for _, v := range voices {
		if v.Says == joblog.TimedOut {
			calls[work{v.World, v.Sequence}] = v.Progress
		} else if v.Says == joblog.Status && v.Sequence > 0 {
			groupOf[work{v.World, v.Sequence}] = v.Group
		}
	}
	nameOf := func(v voice) string { return cmp.Or(v.Group, groupOf[work{v.World, v.Sequence}], unnamed) }
	// A line that was lost leaves a call without its group. The other members' lines tell it.
	bySequence := map[int64]string{}
	for k, name := range groupOf {
		if other, met := bySequence[k.sequence]; met && other != name {
			name = unnamed
		}
		bySequence[k.sequence] = name
	}
	for k := range calls {
		groupOf[k] = cmp.Or(groupOf[k], bySequence[k.sequence])
	}
	var groups []*group
	for _, same := range lists.GroupBy(lists.Where(voices, func(v voice) bool { return v.Says <= joblog.Status }), nameOf) {
		g, worlds, sound := newGroup(nameOf(same[0])), map[int]int{}, true
		for _, v := range same {
			s := state{enqueued: -1, pending: true, call: archive.FlightEntry{Sequence: v.Sequence}}
			if call := calls[work{v.World, v.Sequence}]; call != nil && (v.Says == joblog.TimedOut || v.Sequence > 0) {
				s.call.Name, s.call.Input = call.Call, call.Input
			} else if s.enqueued, s.pending = v.Enqueued, v.Enqueued > v.Completed; s.pending {
				s.call.Sequence = v.Completed + 1
			}
			if g.states[v.World].call.Name == "" {
				g.states[v.World] = s
			}
			// Some releases give one number to all the groups that a world was split into.
			if other, met := worlds[v.Local]; v.Local >= 0 && met && other != v.World || slices.Contains(transfers, s.call.Name) {
				sound = false
			}
			worlds[v.Local] = v.World
		}
		delete(worlds, -1)
		if !sound {
			g.forgetSequences()
		} else if !cut {
			g.addMembers(worlds, w)
		}
		groups = append(groups, g)
	}
	return groups
}

// forgetSequences keeps only who waited, and in which call.
func (g *group) forgetSequences() {
	maps.DeleteFunc(g.states, func(_ int, s state) bool { return !s.pending })
	for rank, s := range g.states {
		g.states[rank] = state{enqueued: -1, pending: true, call: archive.FlightEntry{Name: s.call.Name}}
	}
}

// addMembers adds those that follow from the reporters' two numbers. worlds has the world rank of each rank in the group.
func (g *group) addMembers(worlds map[int]int, w *World) {
	locals := slices.Sorted(maps.Keys(worlds))
	isWorld := !slices.ContainsFunc(locals, func(local int) bool { return worlds[local] != local })
	if g.name == torch.DefaultGroup || g.name == unnamed && isWorld {
		g.addAll(w)
		return
	}
	// A group's members are in the order of the world.
	local, world := -1, -1
	for _, next := range locals {
		for rank := world + 1; rank < worlds[next] && next-local == worlds[next]-world && len(g.members) < maxMembers>>10; rank++ {
			g.members[rank] = true
		}
		local, world = next, worlds[next]
	}
}
