package launch

import (
	"slices"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/lists"
)

// rivals splits the processes that have one rank's number into families, if several of those were ranks
// at the same time. Nothing tells then whose number it is. Otherwise they are all one family.
func (n *Node) rivals(claimants []*Rank) [][]*Rank {
	if len(claimants) == 1 || claimants[0].isWorker || n.numberedBy(claimants[0].Process()).Rank == nil {
		return [][]*Rank{claimants}
	}
	byProcess := make(map[*archive.Process]*Rank, len(claimants))
	for _, r := range claimants {
		byProcess[r.Process()] = r
	}
	// A rank's wrapper and its children share its number rightly. An unknown launcher may pass for a wrapper.
	launched := func(r *Rank) bool {
		return n.byPID(r.Process().Parent) != nil && n.startsRanks(n.byPID(r.Process().Parent))
	}
	inMPI := func(r *Rank) bool { return r.Stack.Call != "" }
	for _, isHead := range []func(*Rank) bool{launched, inMPI} {
		families := lists.GroupBy(claimants, func(r *Rank) (head *Rank) {
			for depth := 0; r != nil && depth < maxDepth; depth, r = depth+1, byProcess[n.byPID(r.Process().Parent)] {
				if isHead(r) {
					head = r
				}
			}
			return head
		})
		headed := lists.Where(families, func(family []*Rank) bool { return slices.ContainsFunc(family, isHead) })
		if overlap(lists.Map(headed, func(family []*Rank) *Rank { return lists.Find(family, isHead) })) {
			// Of the rest, only a crash matters.
			return lists.Where(families, func(family []*Rank) bool {
				return slices.ContainsFunc(family, func(r *Rank) bool { return isHead(r) || r.How >= Faulted })
			})
		}
	}
	return [][]*Rank{claimants}
}

// overlap reports whether two of the processes were alive at once.
func overlap(ranks []*Rank) bool {
	slices.SortFunc(ranks, func(a, b *Rank) int { return a.Process().Start.Compare(b.Process().Start) })
	for i := 1; i < len(ranks); i++ {
		if ranks[i-1].Time.After(ranks[i].Process().Start) && !ranks[i-1].Process().Start.IsZero() {
			return true
		}
	}
	return false
}
