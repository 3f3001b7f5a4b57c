package waitgraph

import (
	"slices"
	"sync"

	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/lists"
)

// A job's lists of WaitsFor together hold about listedWaits ranks, and each at least minListed.
// In a job of up to 1,024 ranks, all are whole.
const (
	listedWaits = 1 << 20
	minListed   = 16
)

// listWaits sets the WaitsFor of each rank. The ranks of a collective share one list.
func (g *Graph) listWaits() {
	most := max(minListed, listedWaits/len(g.launch.Ranks))
	ofHub := map[*node][]int{}
	numbers := func(n *node) []int {
		if n.state != hub {
			return []int{n.id}
		} else if ofHub[n] == nil {
			ofHub[n] = ids(n.waitsFor)
			slices.Sort(ofHub[n])
		}
		return ofHub[n]
	}
	unfinalized := sync.OnceValue(func() []int {
		return ids(lists.Where(g.ranks, func(n *node) bool { return n.state != finalizing && (n.state != ended || n.inCause) }))
	})
	last := new(launch.Awaited)
	for _, n := range g.ranks {
		var list []int
		var count int
		switch {
		case n.state == finalizing:
			list, count = unfinalized(), len(unfinalized())
		case len(n.waitsFor) == 0:
		case len(n.waitsFor) == 1 && !n.isWildcard(n.waitsFor[0], numbers):
			list = numbers(n.waitsFor[0])
			count = len(list)
		default:
			list, count = n.mergeWaits(numbers, most)
		}
		if count > most {
			list = slices.Clip(list[:min(len(list), most)])
		} else {
			count = 0
		}
		if len(list) == 0 {
			continue
		} else if count != last.Count || !slices.Equal(list, last.Ranks) {
			last = &launch.Awaited{Ranks: list, Count: count}
		}
		n.rank.WaitsFor = last
	}
}

func ids(nodes []*node) []int { return lists.Map(nodes, func(n *node) int { return n.id }) }

// isWildcard reports whether to stands for any member of a communicator, of which n is one.
func (n *node) isWildcard(to *node, numbers func(*node) []int) bool {
	_, found := slices.BinarySearch(numbers(to), n.id)
	return to.state == hub && found
}

// mergeWaits returns the first ranks that n waits for. Where it cuts a wildcard's short, count is a lower bound.
func (n *node) mergeWaits(numbers func(*node) []int, most int) (list []int, count int) {
	var previous *node
	list = make([]int, 0, len(n.waitsFor))
	for _, to := range n.waitsFor {
		if to == previous {
			continue
		}
		if previous = to; to.state != hub {
			list = append(list, to.id)
			continue
		}
		all := numbers(to)
		for _, rank := range all[:min(len(all), most+1)] {
			if rank != n.id {
				list = append(list, rank)
			}
		}
		if n.isWildcard(to, numbers) {
			count = max(count, len(all)-1)
		}
	}
	slices.Sort(list)
	list = slices.Compact(list)
	return list, max(count, len(list))
}
