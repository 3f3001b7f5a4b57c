package waitgraph

import (
	"cmp"
	"slices"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/backtrace"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/lists"
)

// Group is ranks that were doing the same thing in the same place.
type Group struct {
	Ranks []int
	// First is one of them. It is nil if no node reported them, or if they are the rest, for which there was no room.
	First *launch.Rank
	// Function is the call that they were in, or "". Doing is that with its arguments, or what they did outside one.
	Function, Doing string
	Place           string
	// InCause and Waiting say that they are among those of the graph.
	InCause, Waiting bool
	// WaitsFor has indexes into Graph.Groups. Presumed means that no arguments show those edges.
	WaitsFor []int
	Presumed bool
}

const (
	// MaxGroups is the most that a graph has.
	MaxGroups = 12
	// fewRanks is how many ranks are told apart by their peers.
	fewRanks = 6
)

// likeness is what the ranks of a group have in common.
type likeness struct {
	inCause, behind bool
	state           state
	function, place string
	// These are of the operation that a report shows first.
	kind            string
	peer, tag, root int
	comm            *communicator
}

func (g *Graph) group() {
	type sight struct{ activity, place string }
	sights := map[*backtrace.Stack]sight{}
	transfers := lists.Count(g.ranks, func(n *node) bool { return n.state == waiting && !n.inCollective() })
	groups := lists.GroupBy(g.ranks, func(n *node) likeness {
		k := likeness{inCause: n.inCause, behind: n.behind, state: n.state}
		if n.rank == nil {
			return k
		}
		s, known := sights[n.rank.Stack]
		if !known {
			s = sight{n.rank.Stack.Activity(), placeOf(n.rank.Stack)}
			sights[n.rank.Stack] = s
		}
		switch k.place = s.place; {
		case n.state == ended:
			k.function = n.rank.End
		case n.call != nil:
			k.function = n.call.Function
		case s.activity == backtrace.Computing:
			k.function, k.place = s.activity, "" // ranks that compute are rarely on the same line
		default:
			k.function = s.activity
		}
		if o := n.firstOperation(); o != nil {
			k.kind, k.tag, k.root = o.kind, o.tag, o.root
			switch {
			case n.inCause && len(g.Cause) <= fewRanks && !n.inCollective():
				k.peer = n.id
			case o.peer < 0 || transfers <= fewRanks:
				k.peer = o.peer
			}
			if n.inCause || o.comm == g.comms.world {
				k.comm = o.comm // there may be as many communicators as rows of a grid
			}
		}
		return k
	})
	order := func(n *node) int { return slices.Index([]bool{n.inCause, n.behind, true}, true) }
	slices.SortStableFunc(groups, func(a, b []*node) int {
		return cmp.Or(cmp.Compare(order(a[0]), order(b[0])), cmp.Compare(len(b), len(a)))
	})
	// Room is kept for those who wait, however many ways the cause has.
	causes := len(lists.Where(groups, func(same []*node) bool { return same[0].inCause }))
	shown := min(causes, max(MaxGroups*2/3, MaxGroups-(len(groups)-causes)))
	g.addGroups(groups[:causes], shown)
	g.addGroups(groups[causes:], MaxGroups-shown)
	g.linkGroups()
}

// addGroups adds at most that many. The last stands for the rest.
func (g *Graph) addGroups(groups [][]*node, most int) {
	for i, same := range groups {
		n := same[0]
		if i == most-1 && len(groups) > most {
			rest := slices.Concat(groups[i:]...)
			g.Groups = append(g.Groups, &Group{
				Ranks: slices.Sorted(slices.Values(ids(rest))), Doing: "in other calls or places", InCause: n.inCause,
				Waiting: !slices.ContainsFunc(rest, func(n *node) bool { return !n.behind }),
			})
			return
		}
		group := &Group{Ranks: ids(same), First: n.rank, Doing: g.describe(same), InCause: n.inCause, Waiting: n.behind}
		if n.call != nil {
			group.Function = n.call.Function
		}
		if n.rank != nil {
			group.Place = commonPlace(same)
		}
		g.Groups = append(g.Groups, group)
	}
}

func (g *Graph) linkGroups() {
	sets := make([]uint32, len(g.nodes)) // of the groups that each node stands for
	var cause uint32
	for i, group := range g.Groups {
		for _, rank := range group.Ranks {
			sets[rank] = 1 << i
		}
		if group.InCause {
			cause |= 1 << i
		}
	}
	for _, h := range g.nodes[len(g.ranks):] {
		for _, to := range h.waitsFor {
			sets[h.id] |= sets[to.id]
		}
	}
	for i, group := range g.Groups {
		var set uint32
		for _, rank := range group.Ranks {
			for _, to := range g.ranks[rank].edges() {
				if to.state == hub && len(group.Ranks) == 1 {
					set |= sets[to.id] &^ (1 << i)
				} else {
					set |= sets[to.id]
				}
			}
		}
		if set == 0 && group.Waiting {
			set, group.Presumed = cause, g.ranks[group.Ranks[0]].state != finalizing
		}
		for j := range g.Groups {
			if set&(1<<j) != 0 {
				group.WaitsFor = append(group.WaitsFor, j)
			}
		}
	}
}

// firstOperation returns the first receive of which something is known, or else any such operation, or nil.
func (n *node) firstOperation() (first *operation) {
	for i := range n.ops {
		if o := &n.ops[i]; o.stored != nil && (first == nil || o.kind == archive.Receive && first.kind != o.kind) {
			first = o
		}
	}
	return first
}

// placeOf returns the line of the user's from which the thread made its call, or "".
func placeOf(s *backtrace.Stack) string {
	i := s.Culprit()
	if caller := s.PythonCaller(); caller >= 0 && (s.Frames[i].Line == 0 || s.Frames[i].Python) {
		i = caller
	} else if s.Call != "" && i >= 0 && i < s.CallAt && !s.InCallback() {
		i = s.From(s.CallAt).Culprit() // a transport that is not known as one
		if i >= 0 {
			i += s.CallAt
		}
	}
	if i < 0 {
		return ""
	}
	return s.Frames[i].String()
}

func commonPlace(same []*node) string {
	place := placeOf(same[0].rank.Stack)
	if same[0].call == nil && slices.ContainsFunc(same, func(n *node) bool {
		return n.rank.Stack != same[0].rank.Stack && placeOf(n.rank.Stack) != place
	}) {
		return ""
	}
	return place
}
