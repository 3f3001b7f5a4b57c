package launch

import (
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/backtrace"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/hpc/torch"
)

// TorchCall returns the call of torch.distributed in which the rank waited, or nil. The frames
// show neither a peer nor a process group, so only init_process_group has a communicator.
func (r *Rank) TorchCall() *archive.Call {
	if !r.inTorchCall() {
		return nil
	}
	operation := archive.Operation{Kind: torch.Kind(r.Stack.Call)}
	if operation.Kind == "" {
		return &archive.Call{Function: r.Stack.Call, Partial: true}
	} else if r.Stack.Call == torch.InitProcessGroup {
		operation.Communicator = &archive.Communicator{Name: archive.CommWorld}
	}
	return &archive.Call{Function: r.Stack.Call, Operations: []archive.Operation{operation}}
}

func (r *Rank) inTorchCall() bool {
	return r.Stack.Call != "" && !strings.HasPrefix(r.Stack.Call, "MPI")
}

// readTorch marks the ranks that were waiting in PyTorch when they were ended or looked at,
// and tells workers that no launcher of PyTorch's started.
func (l *Launch) readTorch() {
	type key struct {
		stack    *backtrace.Stack
		usesNCCL bool
	}
	known, inGroup := map[key]*backtrace.Stack{}, false // ranks in one place go on sharing a stack
	for _, r := range l.Ranks {
		if !r.modules().torch {
			continue
		}
		inGroup = inGroup || r.Node.usesGroup(r.Process())
		if r.How != Running && r.How != Killed {
			continue
		}
		k := key{r.Stack, r.Node.anyThread(r.Process(), torch.RunsNCCL)}
		if known[k] == nil {
			known[k] = r.Stack.InTorchCall(k.usesNCCL)
		}
		r.Stack = known[k]
	}
	// srun's tasks may form a process group by themselves, in a PyTorch that links an MPI library and does not use it.
	usesMPI := func(r *Rank) bool {
		return r.Unfinalized || r.Stack.InMPI() || r.Stack.Call != "" && !r.inTorchCall()
	}
	if first := l.Ranks[0]; first.spawned {
		l.Noun = NounWorker
	} else if inGroup && first.bySrun && !l.Direct && !slices.ContainsFunc(l.Ranks, usesMPI) {
		l.MPI, l.Workers, l.Noun = false, true, NounRank
	}
}

// KilledByWatchdog notes that the rank's abort was only NCCL's watchdog giving up. What matters is then where its main thread waited.
func (r *Rank) KilledByWatchdog() {
	r.How = Killed
	if main := r.Node.threadStack(lastSnapshot(r.Process()), r.PID); main != nil {
		r.thread, r.Stack = r.PID, main.InTorchCall(true)
		r.Truncated, r.calls = r.Stack.Truncated, r.readCalls(nil)
	}
}

func (n *Node) hasTorch(p *archive.Process) bool { return n.sets[p.Modules+1].torch }

// anyThread reports whether a function that matches was on some thread's stack.
func (n *Node) anyThread(p *archive.Process, match func(function string) bool) bool {
	return slices.ContainsFunc(p.Snapshots, func(s archive.Snapshot) bool {
		return slices.ContainsFunc(s.Threads, func(t archive.Thread) bool {
			return n.Stack(t).Has(func(f backtrace.Frame) bool { return match(f.Function) })
		})
	})
}

// usesGroup reports whether a process had a process group, or was forming one.
func (n *Node) usesGroup(p *archive.Process) bool {
	return n.anyThread(p, func(function string) bool {
		return torch.RunsGroup(function) || function == torch.InitProcessGroup || torch.NativeCall(function) != ""
	})
}

// withoutTorchHelpers leaves out of a rank's claimants the children of a PyTorch worker, such as those
// of its DataLoader. They inherit its variables and often outlive it. One that crashed stays, as a cause.
func withoutTorchHelpers(claimants []*Rank) []*Rank {
	if len(claimants) == 1 {
		return claimants
	}
	n, withTorch := claimants[0].Node, map[*archive.Process]bool{}
	for _, r := range claimants {
		withTorch[r.Process()] = n.hasTorch(r.Process())
	}
	rest := lists.Where(claimants, func(r *Rank) bool {
		parent := n.byPID(r.Process().Parent)
		for depth := 0; depth < maxDepth && parent != nil && !withTorch[parent]; depth++ {
			parent = n.byPID(parent.Parent)
		}
		// A task of srun's may import PyTorch only to start the program that does the work.
		return !withTorch[parent] || r.How >= Faulted || n.usesGroup(r.Process()) ||
			!r.isWorker && !n.usesGroup(parent) && !slices.Equal(r.Process().Args, parent.Args)
	})
	if rest == nil { // a forged part may join its processes in a ring
		return claimants
	}
	return rest
}
