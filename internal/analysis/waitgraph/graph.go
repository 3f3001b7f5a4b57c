// Package waitgraph tells who waits for whom among the ranks of a launch, where those waits end,
// and whether the ranks can ever move. Its time and memory are linear in the ranks and their
// operations, because a collective or a wildcard is one node and not an edge for each pair.
package waitgraph

import (
	"slices"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
)

// Shape is what the waits of a launch come down to.
type Shape string

// The shapes.
const (
	None        Shape = ""            // no rank is known to wait for another
	Cycle       Shape = "cycle"       // ranks wait for each other
	Missed      Shape = "mismatch"    // a send and a receive differ in tag or communicator
	Collectives Shape = "collectives" // ranks are in collectives that differ
	Chain       Shape = "chain"       // the waits end at ranks that wait for nobody
	Stopped     Shape = "stopped"     // or at ranks that are stopped
	Ended       Shape = "ended"       // or at ranks that have ended
	Finalized   Shape = "finalize"    // or at ranks in MPI_Finalize
	Absent      Shape = "absent"      // or at ranks that no node reported
	Unread      Shape = "unknown"     // or at calls whose arguments are not known
)

// Graph is what the waits of a launch show.
type Graph struct {
	Shape Shape
	// Cause is the members of the cycle, or the ends of the chains. Absent has the ends that no node reported.
	Cause  []*launch.Rank
	Absent []int
	// Waiting is the other ranks that wait for those, directly or not.
	Waiting []*launch.Rank
	// Presumed means that no arguments lead to Cause. They are the only ranks that the others can be waiting for.
	Presumed bool
	Cycles   int // how many separate ones Cause makes up
	// Deadlock means that no rank of Cause can ever move. Doubt says why ranks that wait for each other may.
	Deadlock bool
	Doubt    string
	// Stranded means that living ranks, which have not moved, wait for ever for a rank that has ended.
	Stranded bool
	// Difference says how the calls differ, if the shape is Missed or Collectives.
	Difference string
	// Groups has every rank, with those that are alike together and Cause first.
	Groups []*Group

	launch *launch.Launch
	ranks  []*node // by world rank
	nodes  []*node // those, and the ones that stand for collectives and wildcards
	comms  *communicators
	// lastMove is the latest StillSince, and allStill means that every rank has one.
	lastMove time.Time
	allStill bool
}

// A state is what a rank was doing.
type state uint8

const (
	hub state = iota // no rank, but a collective or a wildcard
	absent
	ended
	stopped
	busy // in its own code, in a call that returns by itself, or not seen
	finalizing
	waiting
)

// There is a node for each rank, so its fields are in the order that packs best.
type node struct {
	id   int // in Graph.nodes, and so the world rank of a rank
	rank *launch.Rank
	*doing
	// freedom says why it may move. It can once need of those that it depends on can.
	freedom freedom
	need    int32

	state state
	mode  mode
	// unread means that it may wait for more than the evidence shows.
	unread          bool
	inCause, behind bool
}

// doing is what a node waits in, and for whom. Neighbouring ranks may share one, so it is replaced and never changed.
type doing struct {
	call *archive.Call
	ops  []operation // sorted by peer
	// waitsFor is the edges that the evidence shows.
	waitsFor []*node
}

var nothing = new(doing)

// maxWorld bounds the nodes made for ranks that only an environment variable claims.
const maxWorld = 1 << 20

// likelyHubs is room enough that the list of nodes is rarely copied.
const likelyHubs = 64

// New builds the graph of a launch, and sets the Call and WaitsFor of its ranks.
// failed are the ranks that ended by their own doing. It returns nil if the launch has no numbered ranks.
func New(l *launch.Launch, failed []*launch.Rank, absentHaveEnded bool) *Graph {
	size := max(l.Ranks[0].Size, l.Ranks[len(l.Ranks)-1].Rank+1)
	if l.Direct || l.Ranks[0].Rank < 0 || size <= 0 || size > max(maxWorld, len(l.Ranks)) {
		return nil
	}
	g := &Graph{launch: l, comms: newCommunicators(size), nodes: make([]*node, size, size+likelyHubs)}
	all := make([]node, size)
	for i := range all {
		all[i].id, all[i].state, all[i].doing, g.nodes[i] = i, absent, nothing, &all[i]
		if absentHaveEnded {
			all[i].state = ended
		}
	}
	g.ranks = g.nodes[:size:size]
	g.readRanks(failed)
	g.release(g.link())
	g.conclude()
	g.listWaits()
	g.group()
	g.ranks, g.nodes, g.comms = nil, nil, nil // they are as large as the ranks themselves
	return g
}

// IsCircular reports whether the ranks of Cause wait for each other.
func (g *Graph) IsCircular() bool {
	return g.Shape == Cycle || g.Shape == Missed || g.Shape == Collectives
}

// Still returns for how long none of Cause and Waiting had moved, or 0 if that is not known.
func (g *Graph) Still() time.Duration {
	living := slices.Concat(g.Cause, g.Waiting)
	if g.Shape == Ended {
		living = g.Waiting
	}
	return Still(living)
}

// Still returns for how long none of the ranks had moved, or 0 if that is not known.
func Still(ranks []*launch.Rank) (least time.Duration) {
	for _, r := range ranks {
		if !r.IsStill() && !r.Stopped {
			return 0
		} else if r.IsStill() && (least == 0 || r.Still() < least) {
			least = r.Still()
		}
	}
	return least
}
