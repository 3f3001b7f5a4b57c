package waitgraph

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/base/phrase"
)

// Name writes sorted ranks as "rank 1", "ranks 1 and 3" or "ranks 0-3,7".
func Name(ranks []int) string {
	if len(ranks) == 2 {
		return fmt.Sprintf("ranks %d and %d", ranks[0], ranks[1])
	}
	return launch.Numbered(ranks)
}

// Activity says what a rank that waits for nobody was doing, to follow "which is".
func Activity(r *launch.Rank) string {
	switch {
	case r.Call != nil && polls(r.Call.Function):
		return "polling with " + r.Call.Function
	case r.Call != nil:
		return "in " + r.Call.Function
	case len(r.Stack.Frames) == 0:
		return "in an unknown place"
	case r.Launch.Workers:
		return cmp.Or(r.Stack.Activity(), "busy")
	}
	return cmp.Or(r.Stack.Activity(), "outside MPI")
}

// describe says what ranks that are alike were doing: "MPI_Recv from rank 3, tag 17".
func (g *Graph) describe(same []*node) string {
	n := same[0]
	switch {
	case n.state == absent:
		return "not reported"
	case n.rank == nil:
		return "ended"
	case n.state == ended:
		return "ended (" + n.rank.End + ")"
	case n.state == stopped && n.call != nil:
		return "stopped in " + n.call.Function
	case n.state == stopped:
		return "stopped"
	case n.state == busy:
		return Activity(n.rank)
	}
	first := n.firstOperation()
	if first == nil {
		return n.call.Function
	}
	const shown = 2
	ops := lists.Where(n.ops, func(o operation) bool { return o.stored != nil })
	if len(same) > 1 {
		return strings.TrimSpace(n.call.Function + " " + g.describeCommon(same, *first))
	}
	slices.SortStableFunc(ops, func(a, b operation) int { return cmp.Compare(a.kind, b.kind) })
	parts := lists.Map(ops[:min(len(ops), shown)], func(o operation) string { return g.describeOperation(o, peerOf(o), true) })
	if parts = slices.DeleteFunc(parts, func(p string) bool { return p == "" }); len(ops) > shown {
		parts = append(parts, fmt.Sprintf("%d more", len(ops)-shown))
	}
	return strings.TrimSpace(n.call.Function + " " + strings.Join(parts, "; "))
}

// describeCommon describes the first operation of each rank. Their peers may be one rank, or a neighbour of each.
func (g *Graph) describeCommon(same []*node, first operation) string {
	size := len(g.ranks)
	oneComm, onePeer, oneOffset, known := true, true, true, true
	offset := (first.peer - same[0].id + size) % size
	var peers []int
	for _, n := range same {
		o := n.firstOperation()
		oneComm = oneComm && o.comm == first.comm && (o.comm.hasMembers() || n.rank.ShownCall().Communicator == same[0].rank.ShownCall().Communicator)
		onePeer, known = onePeer && o.peer == first.peer && (o.peer != unknown || peerOf(*o) == peerOf(first)), known && o.peer >= 0
		oneOffset, peers = oneOffset && (o.peer-n.id+size)%size == offset, append(peers, o.peer)
	}
	peer := ""
	switch {
	case onePeer:
		peer = peerOf(first)
	case known && oneOffset && offset > size/2:
		peer = fmt.Sprintf("rank r-%d", size-offset)
	case known && oneOffset:
		peer = fmt.Sprintf("rank r+%d", offset)
	case known:
		slices.Sort(peers)
		peer = Name(slices.Compact(peers))
	}
	return g.describeOperation(first, peer, oneComm)
}

// peerOf names a world rank, or else the peer as the program gave it.
func peerOf(o operation) string {
	switch {
	case o.peer == archive.Any:
		return "any rank"
	case o.peer >= 0:
		return fmt.Sprint("rank ", o.peer)
	case o.stored.Peer != nil:
		return fmt.Sprint("member ", *o.stored.Peer)
	}
	return ""
}

func (g *Graph) describeOperation(o operation, peer string, withComm bool) string {
	var parts []string
	if peer != "" && o.kind == archive.Send {
		parts = append(parts, "to "+peer)
	} else if peer != "" {
		parts = append(parts, "from "+peer)
	}
	if o.tag != unknown && parts == nil {
		parts = append(parts, "with "+tagOf(o))
	} else if o.tag != unknown {
		parts = append(parts, tagOf(o))
	}
	if o.root >= 0 {
		parts = append(parts, fmt.Sprint("with root ", o.root))
	}
	if withComm && o.comm != nil && o.comm != g.comms.world {
		parts = append(parts, "on "+g.commOf(o))
	}
	return strings.Join(parts, ", ")
}

func tagOf(o operation) string {
	if o.tag == archive.Any {
		return "any tag"
	}
	return fmt.Sprint("tag ", o.tag)
}

// commOf names a communicator by its members if it can, since a handle means nothing to the user.
func (g *Graph) commOf(o operation) string {
	switch c := o.comm; {
	case c == g.comms.world && g.launch.Workers:
		return "the default group"
	case c.name != "":
		return c.name
	case c.hasMembers():
		return "a communicator of ranks " + phrase.Ranges(slices.Sorted(slices.Values(c.members.ranks)), 4)
	}
	return strings.TrimSpace("communicator " + launch.CommunicatorName(o.stored.Communicator))
}

// anotherComm names the second of two communicators that differ.
func (g *Graph) anotherComm(first, second operation) string {
	if name := g.commOf(second); name != g.commOf(first) {
		return name
	}
	return "another communicator of the same ranks"
}

func (g *Graph) describeMiss(sender *node, send operation, receiver *node, receive operation) string {
	sends, receives := fmt.Sprintf("rank %d sends", sender.id), fmt.Sprintf("rank %d receives", receiver.id)
	if send.peer >= 0 {
		sends += " to " + peerOf(send)
	}
	if send.peer == unknown || receive.peer == archive.Any {
		receives += " from " + peerOf(receive)
	}
	if !sameTag(send, receive) {
		sends, receives = sends+" with "+tagOf(send), receives+" with "+tagOf(receive)
	}
	if !send.comm.mayBe(receive.comm) {
		sends, receives = sends+" on "+g.commOf(send), receives+" on "+g.anotherComm(send, receive)
	}
	return sends + ", but " + receives
}

// describeCollectives takes the groups largest first, and says only what differs between them.
func (g *Graph) describeCollectives(groups [][]*node) string {
	const shown = 3
	most := groups[0][0]
	differ := func(in func(n *node) bool) bool {
		return slices.ContainsFunc(groups, func(same []*node) bool { return in(same[0]) })
	}
	byRoot := differ(func(n *node) bool { return n.call.Function == most.call.Function && n.ops[0].root != most.ops[0].root })
	byComm := differ(func(n *node) bool { return !n.ops[0].comm.mayBe(most.ops[0].comm) })
	var parts []string
	for i, same := range groups[:min(len(groups), shown)] {
		n, o := same[0], same[0].ops[0]
		text := Name(lists.Map(same, func(n *node) int { return n.id })) + " in " + n.call.Function
		if byRoot && o.root >= 0 {
			text += fmt.Sprint(" with root ", o.root)
		}
		if byComm && o.comm != nil && i > 0 && !o.comm.mayBe(most.ops[0].comm) {
			text += " on " + g.anotherComm(most.ops[0], o)
		} else if byComm && o.comm != nil {
			text += " on " + g.commOf(o)
		}
		if place := placeOf(n.rank.Stack); i > 0 && place != "" && len(same) == 1 {
			text += ", called from " + place
		}
		parts = append(parts, text)
	}
	if len(groups) > shown {
		parts = append(parts, fmt.Sprintf("others in %d more", len(groups)-shown))
	}
	return strings.Join(parts[:len(parts)-1], ", ") + ", and " + parts[len(parts)-1]
}
