package launch

import (
	"cmp"
	"strconv"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
	"github.com/jobcrash/jobcrash/internal/hpc/shell"
)

// A worker is a process to which torchrun, DeepSpeed or the like gave a rank through the
// variable RANK. Scripts export that name too, so it counts only where it is new.
type worker struct {
	rank    *archive.Rank
	launch  string           // the same for the workers of one launch, on whichever node
	starter *archive.Process // the parent of the first process that had the rank, or nil
	spawned bool             // it has no RANK; see findSpawned
}

// workerOf returns nil for a process that is no worker, and no child of one.
func (n *Node) workerOf(p *archive.Process) *worker {
	getenv := func(name string) string { return n.Getenv(p.Env, name) }
	rank := mpi.WorkerRank(getenv)
	if rank == nil || n.Library(p) != nil && p.Rank != nil && p.Rank.Number == rank.Number && p.Rank.Variable != mpi.SlurmRankVariable {
		return nil
	}
	inherits := func(env *archive.Env) bool { return n.Getenv(env, rank.Variable) == getenv(rank.Variable) }
	if s := n.StepByID(p.Step); s != nil && inherits(s.Env) {
		return nil
	}
	starter, first := n.byPID(p.Parent), p
	for depth := 0; depth < maxDepth && starter != nil && inherits(starter.Env); depth++ {
		starter, first = n.byPID(starter.Parent), starter
	}
	w := &worker{rank: rank, starter: starter, launch: "workers " + getenv(mpi.RestartVariable) + " "}
	switch local := cmp.Or(getenv("LOCAL_WORLD_SIZE"), getenv("LOCAL_SIZE")); {
	case local == strconv.Itoa(rank.Size) || !IsNumbered(p.Step) && local == "":
		w.launch += n.Host + " " + strconv.Itoa(first.Parent)
	case IsNumbered(p.Step):
		w.launch += p.Step
	default:
		w.launch += getenv("MASTER_ADDR") + ":" + getenv("MASTER_PORT")
	}
	return w
}

// findWorkers returns the workers among processes, and the programs that started those which did not finish.
// Such a program's own error only reports theirs.
func (n *Node) findWorkers(processes []*archive.Process) (workers map[*archive.Process]*worker, agents map[*archive.Process]bool) {
	workers, agents = map[*archive.Process]*worker{}, map[*archive.Process]bool{}
	spawned := n.findSpawned(processes)
	for _, p := range processes {
		if w := cmp.Or(n.workerOf(p), spawned[p]); w != nil {
			workers[p] = w
			if w.starter != nil && !shell.Is(programOf(w.starter)) && (p.Exit == nil || p.Exit.Status != 0) {
				agents[w.starter] = true
			}
		}
	}
	return workers, agents
}
