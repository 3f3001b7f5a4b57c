package waitgraph

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/jobcrash/jobcrash/archive"
)

// maxCompared bounds the operations that one is compared with. Beyond it, they are taken to match.
const maxCompared = 64

// envelopes is operations that differ in kind, tag or communicator.
type envelopes []operation

func (e *envelopes) add(o operation) {
	o = operation{kind: o.kind, peer: unknown, tag: o.tag, comm: o.comm}
	if len(*e) <= maxCompared && !slices.Contains(*e, o) {
		*e = append(*e, o)
	}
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
	doubt *freedom
}

type linker struct {
	*Graph
	wildcards, unaddressed envelopes // the operations whose peer is any, and unknown
	collectives            map[collective]wait
	inFunction             map[string][]*node // the ranks that are in each collective function
}

// link adds the edges.
func (g *Graph) link() {
	l := linker{Graph: g, collectives: map[collective]wait{}, inFunction: map[string][]*node{}}
	for _, n := range g.ranks {
		for _, o := range n.ops {
			switch {
			case o.kind == archive.Collective:
				l.inFunction[n.call.Function] = append(l.inFunction[n.call.Function], n)
			case o.peer == archive.Any:
				l.wildcards.add(o)
			case o.peer == unknown:
				l.unaddressed.add(o)
			}
		}
	}
	// Only an operation that names no peer is compared with those that name its rank.
	for _, n := range g.ranks {
		for _, o := range n.ops {
			if o.peer >= 0 && len(l.wildcards)+len(l.unaddressed) > 0 {
				g.ranks[o.peer].incoming.add(o)
			}
		}
	}
	for _, n := range g.ranks {
		if n.state == waiting {
			l.linkRank(n)
		}
	}
}

func (l *linker) linkRank(n *node) {
	sure := 0
	var doubt *freedom
	n.waitsFor = make([]*node, 0, len(n.ops))
	for _, o := range n.ops {
		w := l.waitOf(n, o)
		if w.on != nil && w.doubt == nil && o.read != nil && !l.stillSince(w.on, *o.read) {
			w.doubt = &freedom{n.id, "may have got a message after its requests were read"}
		}
		if n.unread = n.unread || w.hidden; w.on != nil && !w.hidden {
			n.waitsFor = append(n.waitsFor, w.on)
		}
		switch doubt = cmp.Or(doubt, w.doubt); {
		case w.doubt != nil && n.mode != allOf:
			n.freedom = cmp.Or(n.freedom, w.doubt)
		case w.on == nil && n.mode == anyOf:
			n.free("is about to get what it waits for")
		case w.on != nil && w.doubt == nil:
			w.on.dependents = append(w.on.dependents, n)
			sure++
		}
	}
	if n.mode == allOf {
		n.need = sure
	}
	// A worker's process group may be any part of the world, and its library has threads that act for it.
	if sure == 0 || n.unread && l.launch.Workers {
		if n.freedom = cmp.Or(n.freedom, doubt); n.unread {
			n.free(unreadReason)
		}
		n.free("is about to get what it waits for")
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
	return n.rank.IsStill() && !n.rank.StillSince.After(then)
}

const unreadReason = "is in a call that could not be read in full"

func (l *linker) waitOf(n *node, o operation) wait {
	switch {
	case o.kind == "":
		return wait{hidden: true, doubt: &freedom{n.id, unreadReason}}
	case o.kind == archive.Collective:
		return l.waitInCollective(n, o)
	case o.peer >= 0:
		peer := l.ranks[o.peer]
		if mayMatch(peer.with(n.id), o) || mayMatch(peer.with(archive.Any), o) {
			return wait{}
		} else if mayMatch(peer.with(unknown), o) {
			return wait{on: peer, doubt: &freedom{peer.id, unreadReason}}
		}
		return wait{on: peer}
	}
	w := wait{on: l.anyOf(o.comm), hidden: o.peer == unknown || !o.comm.hasMembers()}
	switch {
	case mayMatch(n.incoming, o) && o.peer == archive.Any:
		return wait{}
	case mayMatch(n.incoming, o), mayMatch(l.wildcards, o):
		w.doubt = &freedom{n.id, unreadReason}
	case mayMatch(l.unaddressed, o):
		w.doubt = &freedom{-1, unreadReason}
	}
	return w
}

// anyOf returns the node that any member of a communicator releases, or any rank if the members are unknown.
func (g *Graph) anyOf(c *communicator) *node {
	if !c.hasMembers() {
		c = g.comms.world
	}
	if c.anyone == nil {
		c.anyone = g.newHub()
		for _, rank := range c.members.ranks {
			c.anyone.dependOn(g.ranks[rank])
		}
	}
	return c.anyone
}

func (n *node) dependOn(other *node) {
	n.waitsFor, other.dependents = append(n.waitsFor, other), append(other.dependents, n)
}

// release finds every node that may move. What is left cannot, whatever the others do.
func (g *Graph) release() {
	var queue []*node
	for _, n := range g.nodes {
		if n.freedom != nil {
			queue = append(queue, n)
		}
	}
	for i := 0; i < len(queue); i++ {
		for _, d := range queue[i].dependents {
			if d.need--; d.need == 0 && d.freedom == nil {
				d.freedom, queue = queue[i].freedom, append(queue, d)
			}
		}
	}
}
