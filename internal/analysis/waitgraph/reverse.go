package waitgraph

import "iter"

// An edge joins two nodes by their ids.
type edge struct{ from, to int32 }

// reversed has for each node the ids of those with an edge to it, all in one list.
type reversed struct{ starts, ids []int32 }

func (r reversed) of(n *node) []int32 { return r.ids[r.starts[n.id]:r.starts[n.id+1]] }

// reverse keeps the order of the edges, which it reads twice.
func (g *Graph) reverse(edges iter.Seq[edge]) reversed {
	starts := make([]int32, len(g.nodes)+2)
	for e := range edges {
		starts[e.to+2]++
	}
	for i := 1; i < len(starts); i++ {
		starts[i] += starts[i-1]
	}
	// Filling a node's place moves its start, which is kept one further on, to that of the next.
	ids := make([]int32, starts[len(starts)-1])
	for e := range edges {
		ids[starts[e.to+1]] = e.from
		starts[e.to+1]++
	}
	return reversed{starts, ids}
}
