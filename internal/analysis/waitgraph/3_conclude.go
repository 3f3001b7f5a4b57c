package waitgraph

import (
	"slices"

	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/lists"
)

// precedence says which ends are the cause where waits lead to several kinds.
var precedence = []Shape{Ended, Stopped, Cycle, Chain, Absent, Finalized, Unread}

// waits reports whether the rank is in a blocking call, and not just passing through it.
func (n *node) waits() bool { return n.state == waiting && !n.rank.Moving }

func (n *node) edges() []*node {
	if n.state == waiting && n.rank.Moving {
		return nil
	}
	return n.waitsFor
}

func (n *node) isBlocked() bool { return n.freedom.isNone() }

// conclude follows the waits to their ends. Those of ranks that can never move come first.
func (g *Graph) conclude() {
	blocked := lists.Where(g.ranks, func(n *node) bool { return n.state == waiting && n.isBlocked() })
	var cause []*node
	if blocked != nil {
		cause = g.follow(blocked, (*node).isBlocked)
	} else {
		cause = g.follow(lists.Where(g.ranks, func(n *node) bool { return len(n.edges()) > 0 }), func(*node) bool { return true })
	}
	if g.Shape == None || g.Shape == Unread {
		cause = g.presume(cause, blocked)
	}
	g.Deadlock = blocked != nil && g.Shape != Ended
	if g.Shape == Cycle {
		cause = g.withoutOnlookers(cause)
	}
	if g.Shape == Cycle || g.Shape == Unread {
		cause = g.findMiss(cause)
	}
	if g.Shape == Cycle && !slices.ContainsFunc(cause, func(n *node) bool { return !n.inCollective() }) {
		g.Shape = Collectives
	}
	if !g.Deadlock && g.IsCircular() {
		g.Doubt = cause[0].freedom.String()
	}
	if g.Shape == Collectives {
		cause = g.compareCollectives(cause)
	}
	g.mark(cause)
	g.Stranded = g.Shape == Ended && g.isStranded()
}

func (n *node) inCollective() bool {
	return n.state == waiting && (n.mode == meets || n.mode == collects)
}

// follow sets the shape by the ends of the waits that begin at starts, and returns those ends.
func (g *Graph) follow(starts []*node, counts func(*node) bool) (cause []*node) {
	sinks := g.sinks(starts, (*node).edges, counts)
	for _, shape := range precedence {
		for _, c := range sinks {
			if shapeOf(c) == shape {
				g.Shape, g.Cycles, cause = shape, g.Cycles+1, append(cause, c.ranks...)
			}
		}
		if cause != nil {
			break
		}
	}
	return cause
}

// withoutOnlookers leaves out of a cycle the ranks in a collective that only a wildcard ties to it.
// One rank that waits for any other would otherwise make a member of every rank of the job.
func (g *Graph) withoutOnlookers(cycle []*node) []*node {
	awaited := make([]bool, len(g.nodes))
	for _, n := range cycle {
		for _, to := range n.waitsFor {
			if to.state == hub && !awaited[to.id] && n.inCollective() {
				for _, member := range to.waitsFor {
					awaited[member.id] = true
				}
			}
			awaited[to.id] = awaited[to.id] || to.state != hub || n.inCollective()
		}
	}
	return lists.Where(cycle, func(n *node) bool { return awaited[n.id] || !n.inCollective() })
}

func shapeOf(c component) Shape {
	switch n := c.ranks[0]; {
	case c.isCycle:
		return Cycle
	case n.state == ended:
		return Ended
	case n.state == stopped:
		return Stopped
	case n.state == absent:
		return Absent
	case n.state == finalizing:
		return Finalized
	case n.waits() && n.unread:
		return Unread
	}
	return Chain
}

// presume finds the cause where no arguments lead to it: ranks that wait can only be waiting for those that do not.
// reached are the ranks at which the known waits end, and blocked those that can never move.
func (g *Graph) presume(reached, blocked []*node) []*node {
	in := func(s state) []*node { return lists.Where(g.ranks, func(n *node) bool { return n.state == s }) }
	unread, finalizers := lists.Where(g.ranks, (*node).mayWait), in(finalizing)
	outside := lists.Where(g.ranks, func(n *node) bool {
		return n.state == waiting && n.rank.Moving || n.state == busy && !n.mayWait() && len(n.rank.Stack.Frames) > 0 && n.rank.How != launch.Exited
	})
	found := func(shape Shape, cause []*node) []*node {
		g.Shape, g.Presumed = shape, unread != nil // MPI_Finalize surely waits for all
		return cause
	}
	switch {
	case unread == nil && finalizers == nil:
		return reached
	case in(ended) != nil:
		return found(Ended, in(ended))
	case in(stopped) != nil && blocked == nil:
		return found(Stopped, in(stopped))
	case outside != nil && blocked == nil:
		return found(Chain, outside)
	case unread == nil || in(absent) != nil && blocked == nil:
		return reached
	case finalizers != nil:
		return found(Finalized, finalizers)
	}
	waiters := lists.Where(g.ranks, (*node).waits)
	apart := lists.Where(waiters, func(n *node) bool { return !n.inCollective() })
	switch {
	case apart == nil && len(g.collectivesOf(waiters)) > 1:
		return found(Collectives, waiters)
	case reached != nil:
		return reached
	case apart != nil && len(apart) < len(waiters):
		return found(Unread, apart) // the collective cannot end without them
	case blocked != nil:
		return found(Unread, blocked)
	}
	return nil
}

// mark sets Cause, and finds the ranks that wait for it.
func (g *Graph) mark(cause []*node) {
	waiters := g.reverse(func(yield func(edge) bool) {
		for _, n := range g.nodes {
			for _, to := range n.edges() {
				yield(edge{int32(n.id), int32(to.id)})
			}
		}
	})
	queue := slices.Clone(cause)
	for _, n := range cause {
		n.inCause = true
	}
	reach := func(n *node) {
		if !n.inCause && !n.behind {
			if n.behind = true; len(waiters.of(n)) > 0 {
				queue = append(queue, n)
			}
		}
	}
	for _, n := range g.ranks {
		// MPI_Finalize waits for every rank that has not come to it.
		if cause != nil && (n.state == finalizing && g.Shape != Finalized || (g.Presumed || g.Shape == Ended) && n.mayWait()) {
			reach(n)
		}
	}
	for i := 0; i < len(queue); i++ {
		for _, id := range waiters.of(queue[i]) {
			reach(g.nodes[id])
		}
	}
	g.Waiting = slices.Grow(g.Waiting, lists.Count(g.ranks, func(n *node) bool { return n.behind }))
	for _, n := range g.ranks {
		switch {
		case n.inCause && n.rank == nil:
			g.Absent = append(g.Absent, n.id)
		case n.inCause:
			g.Cause = append(g.Cause, n.rank)
		case n.behind:
			g.Waiting = append(g.Waiting, n.rank)
		}
	}
}

// mayWait reports whether the rank waits for ranks that are not known. One in MPI_File_open, say, may as well wait as be waited for.
func (n *node) mayWait() bool {
	return n.waits() && n.unread || n.state == busy && n.call != nil && needsOthers(n.call.Function) && !n.rank.Moving
}

// isStranded is sure of a rank whose arguments name one that has ended. Without arguments, it takes all the living to be still.
func (g *Graph) isStranded() bool {
	still := func(n *node) bool { return n.behind && n.rank.Role == launch.RoleRunning && n.rank.IsStill() }
	return slices.ContainsFunc(g.ranks, func(n *node) bool { return still(n) && n.state == waiting && n.isBlocked() }) ||
		g.Waiting != nil && !slices.ContainsFunc(g.ranks, func(n *node) bool { return n.state != ended && !still(n) })
}
