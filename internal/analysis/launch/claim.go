package launch

import (
	"cmp"
	"slices"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
	"github.com/jobcrash/jobcrash/internal/hpc/shell"
)

// The strengths of a claim to be a rank, the best first.
const (
	loadedMPI = iota
	crashed
	program
	wrapper
	answered // a test that said no
)

func strength(r *Rank) int {
	switch {
	case r.Library() != nil:
		return loadedMPI
	case mpi.IsWrapper(r.Program):
		return wrapper
	case r.How >= Faulted:
		return crashed
	case isAnswer(r.Process()):
		return answered
	}
	return program
}

// chooseHolder returns the one that did a rank's work, of the processes that have its variables.
func chooseHolder(claimants []*Rank) *Rank {
	holder := slices.MinFunc(claimants, betterClaim)
	first := slices.MinFunc(claimants, func(a, b *Rank) int { return a.Process().Start.Compare(b.Process().Start) })
	if strength(holder) < program || first.How != Exited || first.Code == 0 && strength(first) == wrapper {
		return holder
	}
	// The first has the rank's status, and the one that matters is where that came from.
	trail := first.Node.Trail(first.Process())
	cause := lists.Find(claimants, func(r *Rank) bool { return r.Process() == trail[len(trail)-1].Process })
	return cmp.Or(cause, holder)
}

// betterClaim puts first the process that loaded the MPI library, ahead of the
// wrapper that started it and the children that inherited its variables.
func betterClaim(a, b *Rank) int {
	sa, sb := strength(a), strength(b)
	// Of two programs that a wrapper ran in turn, one that finished yields to the next.
	yields := func(a, b *Rank) bool { return a.Role == RoleFinished && a.Time.Before(b.Process().Start) }
	if sa == loadedMPI && sb == loadedMPI && yields(a, b) != yields(b, a) {
		return b.Process().Start.Compare(a.Process().Start)
	}
	// Of a script's commands, the last to end is the one that it was running.
	if sa != sb || sa != program {
		return cmp.Or(cmp.Compare(sa, sb), a.Process().Start.Compare(b.Process().Start))
	}
	return b.Time.Compare(a.Time)
}

// numberedBy returns p or, if that ended before its environment was read, the shell of a task from which it had it.
func (n *Node) numberedBy(p *archive.Process) *archive.Process {
	for depth := 0; depth < maxDepth && p.Rank == nil && p.Env == nil && IsNumbered(p.Step); depth++ {
		parent := n.byPID(p.Parent)
		if parent == nil || !shell.Is(programOf(parent)) {
			break
		}
		p = parent
	}
	return p
}
