package waitgraph

// A component is nodes each of which waits for all the others, directly or not.
type component struct {
	ranks   []*node
	isCycle bool
}

// sinks returns the components that wait for nothing outside themselves, among those that can be
// reached from the starts through nodes that count. It is Tarjan's algorithm, with a stack of its
// own since a chain may be as long as the job is large.
func (g *Graph) sinks(starts []*node, edges func(*node) []*node, counts func(*node) bool) (all []component) {
	type mark struct {
		order, low, next int32
		done, leaves     bool
	}
	if len(starts) == 0 {
		return nil
	}
	marks := make([]mark, len(g.nodes))
	var path, open []*node
	var visited int32
	for _, start := range starts {
		if marks[start.id].order == 0 {
			path = append(path, start)
		}
		for len(path) > 0 {
			n := path[len(path)-1]
			m := &marks[n.id]
			if m.order == 0 {
				visited++
				m.order, m.low, open = visited, visited, append(open, n)
			}
			if out := edges(n); int(m.next) < len(out) {
				switch to := out[m.next]; {
				case !counts(to):
				case marks[to.id].order == 0:
					path = append(path, to)
					continue
				case marks[to.id].done:
					m.leaves = true
				default:
					m.low = min(m.low, marks[to.id].low)
				}
				m.next++
				continue
			}
			if path = path[:len(path)-1]; m.low != m.order {
				continue
			}
			c, leaves := component{}, false
			for member := (*node)(nil); member != n; {
				member, open = open[len(open)-1], open[:len(open)-1]
				marks[member.id].done, leaves = true, leaves || marks[member.id].leaves
				if member.state != hub {
					c.ranks = append(c.ranks, member)
				}
			}
			for _, to := range edges(n) {
				c.isCycle = c.isCycle || counts(to)
			}
			if !leaves && c.ranks != nil {
				all = append(all, c)
			}
		}
	}
	return all
}
