package launch

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/lists"
)

// NounWorker is the Launch.Noun of processes whose ranks only the program knows.
const NounWorker = "worker"

// findSpawned returns the workers that a program started by itself, as torch.multiprocessing.spawn does,
// and their children. Their ranks are arguments of a function, so they are numbered in the order of
// their starts, task by task. If one has ended by itself, its parent reports that, and under the true number.
func (n *Node) findSpawned(processes []*archive.Process) map[*archive.Process]*worker {
	spawned := map[*archive.Process]*worker{}
	withTorch := lists.Where(processes, func(p *archive.Process) bool { return n.hasTorch(p) && n.workerOf(p) == nil })
	slices.SortFunc(withTorch, func(a, b *archive.Process) int { return cmp.Or(a.Start.Compare(b.Start), a.PID-b.PID) })
	ended := func(p *archive.Process) bool { how := n.outcomeOf(p).How; return how != Running && how != Killed }
	for _, siblings := range lists.GroupBy(withTorch, func(p *archive.Process) int { return p.Parent }) {
		parent := n.byPID(siblings[0].Parent)
		if w := spawned[parent]; w != nil {
			for _, p := range siblings {
				spawned[p] = w
			}
			continue
		}
		if len(siblings) < 2 || parent == nil || !n.hasTorch(parent) || n.usesGroup(parent) ||
			!slices.ContainsFunc(siblings, n.usesGroup) || slices.ContainsFunc(siblings, ended) {
			continue
		}
		launch, task, tasks := "spawned "+n.Host+" "+strconv.Itoa(parent.PID), 0, 1
		if IsNumbered(parent.Step) && parent.Rank != nil && parent.Rank.Size > 1 {
			launch, task, tasks = "spawned "+parent.Step+" "+strconv.Itoa(len(siblings)), parent.Rank.Number, parent.Rank.Size
		}
		for i, p := range siblings {
			rank := &archive.Rank{Number: task*len(siblings) + i, Size: tasks * len(siblings)}
			spawned[p] = &worker{rank: rank, launch: launch, starter: parent, spawned: true}
		}
	}
	return spawned
}
