package launch

import (
	"cmp"
	"slices"
	"syscall"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/backtrace"
	"github.com/jobcrash/jobcrash/internal/base/lists"
)

// Launch is the ranks that one mpiexec or srun started, or one process that the
// script started itself.
type Launch struct {
	Ranks []*Rank // sorted
	MPI   bool    // its ranks loaded an MPI library
	// Direct means that no launcher was involved.
	Direct bool
	// Workers means that its ranks are those of torchrun or the like.
	Workers bool
	// Noun is what its users call each of its processes.
	Noun  string
	start time.Time
}

// The values of Launch.Noun.
const (
	NounRank    = "rank"
	NounTask    = "task" // of an srun step that runs no MPI program
	NounProcess = "process"
)

// chooseNoun keeps MPI's word from jobs that have nothing to do with it. A program
// whose libraries were not seen may be an MPI program all the same, unless Slurm could not even start it.
func (l *Launch) chooseNoun() string {
	maybeMPI := func(r *Rank) bool {
		notStarted := r.Code == int(syscall.ENOENT) || r.Code == int(syscall.EACCES)
		return r.ModuleSet == archive.None && !notStarted || r.Library() != nil || !r.bySrun
	}
	switch {
	case l.Direct && !l.Ranks[0].Unnumbered:
		return NounProcess
	case l.Workers, slices.ContainsFunc(l.Ranks, maybeMPI):
		return NounRank
	}
	return NounTask
}

// Unfinished reports whether some rank did not get to finish.
func (l *Launch) Unfinished() bool {
	return slices.ContainsFunc(l.Ranks, func(r *Rank) bool { return r.How != Exited && r.How != Unseen })
}

// IsRunning reports whether some rank ran on when the job was looked at.
func (l *Launch) IsRunning() bool {
	return slices.ContainsFunc(l.Ranks, func(r *Rank) bool { return r.Role == RoleRunning })
}

// maxWorld bounds the size that a rank's environment may claim.
const maxWorld = 1 << 24

// Absent lists the numbers below the world's size that no process claimed.
func (l *Launch) Absent() []int {
	missing := []int{}
	if l == nil || l.Direct {
		return missing
	}
	seen := Numbers(l.Ranks)
	for n := range min(l.Ranks[0].Size, maxWorld) {
		if len(seen) > 0 && seen[0] == n {
			seen = seen[1:]
		} else {
			missing = append(missing, n)
		}
	}
	return missing
}

// Wait is the ranks that were in one MPI call from one place, or in none.
type Wait struct {
	Call  string // "" for ranks in their own code
	Ranks []*Rank
}

// allShowPython reports whether ranks may be compared by their lines of Python.
// If only some show them, that alone would set them apart.
func allShowPython(ranks ...*Rank) bool {
	return !slices.ContainsFunc(ranks, func(r *Rank) bool { return r.Stack.LacksPython() })
}

// Waits groups the ranks that were still running at the end, largest group first.
func (l *Launch) Waits() []Wait {
	withPython, positions := allShowPython(l.Ranks...), map[*backtrace.Stack]string{}
	groups := lists.GroupBy(lists.Where(l.Ranks, func(r *Rank) bool { return r.How != Exited && len(r.Stack.Frames) > 0 }), func(r *Rank) string {
		if r.Stack.Call == "" {
			return "" // ranks that compute are rarely on the same line
		}
		position, known := positions[r.Stack]
		if !known {
			position = r.Stack.Position(withPython)
			positions[r.Stack] = position
		}
		return position
	})
	waits := lists.Map(groups, func(ranks []*Rank) Wait { return Wait{ranks[0].Stack.Call, ranks} })
	slices.SortStableFunc(waits, func(a, b Wait) int {
		return cmp.Or(cmp.Compare(len(b.Ranks), len(a.Ranks)), cmp.Compare(b.Call, a.Call))
	})
	return waits
}

// Alike reports whether two ranks ended in the same place for the same reason.
func Alike(a, b *Rank) bool {
	return a.Signal.Number == b.Signal.Number && a.Code == b.Code &&
		len(a.Stack.Frames) > 0 && a.Stack.Position(allShowPython(a, b)) == b.Stack.Position(allShowPython(a, b))
}
