package waitgraph

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/lists"
)

// maxCompared bounds the operations that one is compared with. Beyond it, they are taken to match.
const maxCompared = 64

// envelopes is operations that differ in kind, tag or communicator.
type envelopes []operation

func (e envelopes) and(o operation) envelopes {
	o = operation{kind: o.kind, peer: unknown, tag: o.tag, comm: o.comm}
	if len(e) <= maxCompared && !slices.Contains(e, o) {
		return append(e, o)
	}
	return e
}

// mayMatch reports whether one of the operations could be the other end of o.
func mayMatch(others []operation, o operation) bool {
	return len(others) > maxCompared || slices.ContainsFunc(others, func(p operation) bool {
		return p.kind == "" || opposite(o, p) && sameTag(o, p) && o.comm.mayBe(p.comm)
	})
}

func opposite(o, p operation) bool { return p.kind != o.kind && p.kind != archive.Collective }
func sameTag(o, p operation) bool  { return o.tag < 0 || p.tag < 0 || o.tag == p.tag }

// with returns the rank's operations that have this peer.
func (n *node) with(peer int) []operation {
	if len(n.ops) == 0 || peer < n.ops[0].peer {
		return nil
	}
	first := sort.Search(len(n.ops), func(i int) bool { return n.ops[i].peer >= peer })
	rest := n.ops[first:]
	return rest[:sort.Search(len(rest), func(i int) bool { return rest[i].peer > peer })]
}

// A wait is what one operation needs.
type wait struct {
	on *node // nil if it needs nothing
	// hidden means that on only stands for whichever rank it is.
	hidden bool
	// doubt is set if the operation may already be matched, by what could not be read.
	doubt freedom
}

type linker struct {
	*Graph
	wildcards, unaddressed envelopes // the operations whose peer is any, and unknown
	collectives            map[collective]wait
	inFunction             map[string][]*node  // the first ranks that are in each collective function
	incoming               map[*node]envelopes // the operations of other ranks that name each
	dependencies           []edge
	room                   []*node // for the edges of one rank
	unlinked, linked       *doing  // of the rank before
}

// link adds the edges. It returns on what each node depends to move.
func (g *Graph) link() []edge {
	l := linker{Graph: g, incoming: map[*node]envelopes{}, collectives: map[collective]wait{}, inFunction: map[string][]*node{}}
	for _, n := range g.ranks {
		for _, o := range n.ops {
			switch {
			case o.kind == archive.Collective:
				if in := l.inFunction[n.call.Function]; len(in) <= maxCompared {
					l.inFunction[n.call.Function] = append(in, n)
				}
			case o.peer == archive.Any:
				l.wildcards = l.wildcards.and(o)
			case o.peer == unknown:
				l.unaddressed = l.unaddressed.and(o)
			}
		}
	}
	// Only an operation that names no peer is compared with those that name its rank.
	for _, n := range g.ranks {
		for _, o := range n.ops {
			if o.peer >= 0 && len(l.wildcards)+len(l.unaddressed) > 0 {
				peer := g.ranks[o.peer]
				l.incoming[peer] = l.incoming[peer].and(o)
			}
		}
	}
	for _, n := range g.ranks {
		if n.state == waiting {
			l.linkRank(n)
		}
	}
	return l.dependencies
}

func (l *linker) linkRank(n *node) {
	var sure int32
	var doubt freedom
	l.room = l.room[:0]
	for _, o := range n.ops {
		w := l.waitOf(n, o)
		if w.on != nil && w.doubt.isNone() && o.read != nil && !l.stillSince(w.on, *o.read) {
			w.doubt = n.because(readEarlier)
		}
		if n.unread = n.unread || w.hidden; w.on != nil && !w.hidden {
			l.room = append(l.room, w.on)
		}
		switch doubt = cmp.Or(doubt, w.doubt); {
		case !w.doubt.isNone() && n.mode != allOf:
			n.freedom = cmp.Or(n.freedom, w.doubt)
		case w.on == nil && n.mode == anyOf:
			n.free(isServed)
		case w.on != nil && w.doubt.isNone():
			l.depend(n, w.on)
			sure++
		}
	}
	if n.doing != l.unlinked || !slices.Equal(l.room, l.linked.waitsFor) {
		l.unlinked, l.linked = n.doing, &doing{n.call, n.ops, slices.Clone(l.room)}
	}
	if n.doing = l.linked; n.mode == allOf {
		n.need = sure
	}
	// A worker's process group may be any part of the world, and its library has threads that act for it.
	if sure == 0 || n.unread && l.launch.Workers {
		if n.freedom = cmp.Or(n.freedom, doubt); n.unread {
			n.free(unreadCall)
		}
		n.free(isServed)
	}
}

// stillSince reports whether a rank cannot have sent or received since then. For a wildcard, that is asked of all ranks.
func (l *linker) stillSince(n *node, then time.Time) bool {
	switch {
	case n.state == hub:
		return l.allStill && !l.lastMove.After(then)
	case n.rank == nil:
		return false
	case n.state == ended:
		return n.rank.Time.Before(then)
	}
	return n.rank.IsStill() && !n.rank.StillSince().After(then)
}

func (l *linker) waitOf(n *node, o operation) wait {
	switch {
	case o.kind == "":
		return wait{hidden: true, doubt: n.because(unreadCall)}
	case o.kind == archive.Collective:
		return l.waitInCollective(n, o)
	case o.peer >= 0:
		peer := l.ranks[o.peer]
		if mayMatch(peer.with(n.id), o) || mayMatch(peer.with(archive.Any), o) {
			return wait{}
		} else if mayMatch(peer.with(unknown), o) {
			return wait{on: peer, doubt: peer.because(unreadCall)}
		}
		return wait{on: peer}
	}
	w := wait{on: l.anyOf(o.comm), hidden: o.peer == unknown || !o.comm.hasMembers()}
	switch {
	case mayMatch(l.incoming[n], o) && o.peer == archive.Any:
		return wait{}
	case mayMatch(l.incoming[n], o), mayMatch(l.wildcards, o):
		w.doubt = n.because(unreadCall)
	case mayMatch(l.unaddressed, o):
		w.doubt = freedom{-1, unreadCall}
	}
	return w
}

// anyOf returns the node that any member of a communicator releases, or any rank if the members are unknown.
func (l *linker) anyOf(c *communicator) *node {
	if !c.hasMembers() {
		c = l.comms.world
	}
	if c.anyone == nil {
		c.anyone = l.newHub(lists.Map(c.members.ranks, func(rank int) *node { return l.ranks[rank] }))
	}
	return c.anyone
}

// newHub returns a node that any one of these releases.
func (l *linker) newHub(waitsFor []*node) *node {
	h := &node{id: len(l.nodes), need: 1, doing: &doing{waitsFor: waitsFor}}
	l.nodes, l.dependencies = append(l.nodes, h), slices.Grow(l.dependencies, len(waitsFor))
	for _, on := range waitsFor {
		l.depend(h, on)
	}
	return h
}

func (l *linker) depend(n, on *node) {
	l.dependencies = append(l.dependencies, edge{int32(n.id), int32(on.id)})
}

// release finds every node that may move. What is left cannot, whatever the others do.
func (g *Graph) release(dependencies []edge) {
	dependents := g.reverse(slices.Values(dependencies))
	queue := lists.Where(g.nodes, func(n *node) bool { return !n.isBlocked() && len(dependents.of(n)) > 0 })
	for i := 0; i < len(queue); i++ {
		for _, id := range dependents.of(queue[i]) {
			d := g.nodes[id]
			if d.need--; d.need == 0 && d.isBlocked() {
				d.freedom, queue = queue[i].freedom, append(queue, d)
			}
		}
	}
}
