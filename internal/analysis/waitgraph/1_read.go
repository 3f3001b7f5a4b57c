package waitgraph

import (
	"cmp"
	"slices"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/backtrace"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
)

// unknown is a peer, a tag or a root that could not be read.
const unknown = archive.Any - 1

// An operation is archive.Operation with its peer as a world rank. Its kind is "" if even that is unknown.
type operation struct {
	kind            string
	peer, tag, root int
	comm            *communicator
	stored          *archive.Operation
	read            *time.Time // archive.Call.Read, if that is set
}

var unreadOperation = operation{peer: unknown, tag: unknown, root: unknown}

func (d *doing) withoutOperations() *doing {
	if len(d.ops) == 0 {
		return d
	}
	return &doing{call: d.call}
}

// readRanks gives each rank its state and its operations.
func (g *Graph) readRanks(failed []*launch.Rank) {
	hasFailed := map[*launch.Rank]bool{}
	for _, r := range failed {
		hasFailed[r] = true
	}
	running := g.launch.IsRunning()
	stacks := stackFacts{}
	draft, last := new(doing), nothing
	g.allStill = len(g.launch.Ranks) == len(g.ranks)
	for _, r := range g.launch.Ranks {
		n := g.ranks[r.Rank]
		twice := n.rank != nil
		n.rank, n.state, n.need, n.doing = r, busy, 1, n.withoutOperations()
		switch {
		case twice:
			n.free(seenTwice)
		case hasFailed[r] || r.How == launch.Exited && len(failed) > 0 && r.Code == 0 || running && r.Ended:
			n.state = ended
		default:
			draft.call, draft.ops, n.doing = nil, draft.ops[:0], draft
			if g.readCalls(n, stacks); n.call != last.call || !slices.Equal(n.ops, last.ops) {
				last = &doing{call: n.call, ops: slices.Clone(n.ops)}
			}
			n.doing = last
		}
		if g.allStill = g.allStill && r.IsStill(); r.IsStill() && r.StillSince().After(g.lastMove) {
			g.lastMove = r.StillSince()
		}
	}
	for _, n := range g.ranks {
		switch r := n.rank; {
		case n.state == ended:
		case r == nil:
			n.free(notReported)
		case n.state == finalizing && !r.Stopped && !r.Moving:
			n.freedom = freedom{} // whatever it does next, it is done with MPI
		case r.Stopped:
			n.state, n.doing = stopped, n.withoutOperations()
			n.free(isStopped)
		case r.Moving:
			n.free(progresses)
		case n.state == busy:
			n.free(waitsForNone)
		case r.Role == launch.RoleRunning && !r.IsStill():
			n.free(seenOnce)
		case r.How == launch.Running && g.lastMove.Sub(r.Seen()) > allowedLag(r):
			n.free(seenEarlier)
		case n.mayBeTransferring():
			n.free(midTransfer)
		}
	}
}

// allowedLag is how long after a look at r another rank may have moved, for the looks to count as
// one moment. The nodes of a snapshot are started together, but each recorder looks when it likes.
func allowedLag(r *launch.Rank) time.Duration {
	if r.Recorded {
		return time.Second
	}
	return 10 * time.Second
}

// stackFacts remembers what takes a search of a stack, which many ranks share.
type stackFacts map[*backtrace.Stack]struct{ idle, inCallback bool }

func (known stackFacts) of(s *backtrace.Stack) (idle, inCallback bool) {
	f, ok := known[s]
	if !ok {
		f.idle, f.inCallback = s.IsIdle(), s.InCallback()
		known[s] = f
	}
	return f.idle, f.inCallback
}

// readCalls takes the call of the rank's first thread that is in one. Further calls join it as alternatives.
func (g *Graph) readCalls(n *node, stacks stackFacts) {
	r := n.rank
	if g.launch.Workers {
		if call := r.TorchCall(); call != nil {
			g.addCall(n, call)
		}
		return
	}
	active := false
	for s, call := range r.Calls() {
		idle, inCallback := stacks.of(s)
		switch {
		case call == nil:
			active = active || !idle
		case inCallback:
			active = true
		case functionOf(call).mode == returns && n.call != nil:
			active = true
		default:
			active = active || n.call != nil && n.state == busy
			g.addCall(n, call)
		}
	}
	if active && n.state == waiting {
		n.free(hasOtherThread)
	}
}

func (g *Graph) addCall(n *node, c *archive.Call) {
	f := functionOf(c)
	if n.state == waiting {
		n.mode = anyOf
	} else {
		n.call, n.mode, n.rank.Call = c, f.mode, c
	}
	switch {
	case f.mode == returns:
		return
	case f.mode == finalizes && n.state != waiting:
		n.state = finalizing
		return
	}
	n.state = waiting
	first := len(n.ops)
	for i := range c.Operations {
		o := g.resolve(n, &c.Operations[i])
		if o.kind == archive.Collective && f.mode != meets && f.mode != collects {
			o = unreadOperation // a request does not say which collective it is
		}
		if !c.Read.IsZero() {
			o.read = &c.Read
		}
		n.ops = append(n.ops, o)
	}
	for _, kind := range f.kinds {
		// A call that lists one half only has no other: its peer is MPI_PROC_NULL.
		if (len(c.Operations) == 0 || c.Partial) && !slices.ContainsFunc(n.ops[first:], func(o operation) bool { return o.kind == kind }) {
			o := unreadOperation
			o.kind = kind
			n.ops = append(n.ops, o)
		}
	}
	if f.kinds == nil && (c.Partial || len(c.Operations) == 0) {
		n.ops = append(n.ops, unreadOperation)
	}
	slices.SortStableFunc(n.ops, func(a, b operation) int { return cmp.Compare(a.peer, b.peer) })
}

func (g *Graph) resolve(n *node, stored *archive.Operation) operation {
	value := func(v *int) int {
		if v == nil || *v < archive.Any {
			return unknown
		}
		return *v
	}
	o := operation{stored.Kind, value(stored.WorldPeer), value(stored.Tag), value(stored.Root), g.comms.of(stored.Communicator, n.id), stored, nil}
	switch peer := value(stored.Peer); {
	case o.kind != archive.Send && o.kind != archive.Receive && o.kind != archive.Collective:
		return unreadOperation
	case peer == archive.Any:
		o.peer = peer
	case o.peer == unknown && peer >= 0 && o.comm.hasMembers() && peer < len(o.comm.members.ranks):
		o.peer = o.comm.members.ranks[peer]
	}
	if o.peer >= len(g.ranks) || o.peer == archive.Any && o.kind != archive.Receive || o.kind == archive.Collective {
		o.peer = unknown
	}
	return o
}
