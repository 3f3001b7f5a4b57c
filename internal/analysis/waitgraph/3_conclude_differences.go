package waitgraph

import (
	"cmp"
	"slices"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/lists"
)

// findMiss looks among the cause for a receive and a send that were meant for each other. It
// returns the cause, with the ranks added that only such a pair ties to it.
func (g *Graph) findMiss(cause []*node) []*node {
	inCause := make([]bool, len(g.ranks))
	for _, n := range cause {
		inCause[n.id] = true
	}
	var others []operation
	for _, n := range g.ranks {
		for _, o := range n.ops {
			if o.peer < 0 || !inCause[o.peer] || o.peer == n.id || !inCause[n.id] && g.Shape == Cycle {
				continue
			}
			peer := g.ranks[o.peer]
			named, wild, unread := peer.with(n.id), peer.with(archive.Any), peer.with(unknown)
			if len(named)+len(wild)+len(unread) == 0 || mayMatch(named, o) || mayMatch(wild, o) || mayMatch(unread, o) {
				continue
			}
			others = append(append(append(others[:0], named...), wild...), unread...)
			for _, p := range others {
				// Without its peer, only a like tag suggests that an operation was meant for this one.
				if !opposite(o, p) || p.peer == unknown && !sameTag(o, p) {
					continue
				}
				if g.Difference == "" && o.kind == archive.Send {
					g.Difference = g.describeMiss(n, o, peer, p)
				} else if g.Difference == "" {
					g.Difference = g.describeMiss(peer, p, n, o)
				}
				if !inCause[n.id] {
					inCause[n.id], cause = true, append(cause, n)
				}
			}
		}
	}
	if g.Difference != "" {
		g.Shape = Missed
	}
	return cause
}

// collectivesOf groups ranks by the collective that they are in, largest first. What is not known of one sets no rank apart.
func (g *Graph) collectivesOf(ranks []*node) [][]*node {
	lacks := func(what func(operation) bool) bool {
		return slices.ContainsFunc(ranks, func(n *node) bool { return what(n.ops[0]) })
	}
	noComm, noMembers := lacks(func(o operation) bool { return o.comm == nil }), lacks(func(o operation) bool { return !o.comm.hasMembers() })
	noRoot := lacks(func(o operation) bool { return o.root == unknown })
	other := new(communicator)
	groups := lists.GroupBy(ranks, func(n *node) collective {
		c := collectiveOf(n, n.ops[0])
		if noRoot {
			c.root = unknown
		}
		if noComm {
			c.comm = nil
		} else if noMembers && c.comm.name == "" {
			c.comm = other
		}
		return c
	})
	slices.SortStableFunc(groups, func(a, b []*node) int { return cmp.Compare(len(b), len(a)) })
	return groups
}

// compareCollectives says how they differ. Each waits for the others, so the cause is
// the ranks that depart from the call which most of them make, or all if there is none.
func (g *Graph) compareCollectives(ranks []*node) []*node {
	slices.SortFunc(ranks, func(a, b *node) int { return cmp.Compare(a.id, b.id) })
	groups := g.collectivesOf(ranks)
	if len(groups) < 2 {
		g.Shape = Cycle
		return ranks
	}
	if g.Difference = g.describeCollectives(groups); 2*len(groups[0]) <= len(ranks) {
		return ranks
	}
	return slices.Concat(groups[1:]...)
}
