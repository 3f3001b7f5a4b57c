package witness

import (
	"slices"
	"time"

	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/base/signals"
	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
)

// Times decide only between ranks that their stacks cannot tell apart.
const (
	// together is how close two deliberate ends must be to be one event. A rank
	// that gives up because its peer has gone takes longer than that to notice.
	together = 250 * time.Millisecond
	// clockSkew is how far the clocks of two nodes are trusted.
	clockSkew = time.Second
)

// cause is how a launch began to fail. It has no ranks if they cannot be told.
type cause struct {
	how   launch.How
	ranks []*launch.Rank
}

func earliest(ranks []*launch.Rank) *launch.Rank {
	return slices.MinFunc(ranks, func(a, b *launch.Rank) int { return a.Time.Compare(b.Time) })
}

// surelyBefore allows for the clocks of two nodes.
func surelyBefore(a, b *launch.Rank) bool {
	if a.Host == b.Host {
		return a.Time.Before(b.Time)
	}
	return a.Time.Add(clockSkew).Before(b.Time)
}

// findCause looks for what a rank brought upon itself, strongest evidence first.
// What happened after ended, when Slurm ended the job, is a consequence.
func findCause(l *launch.Launch, log *joblog.Log, ended time.Time) *cause {
	before := func(margin time.Duration, match func(*launch.Outcome) bool) []*launch.Rank {
		return lists.Where(l.Ranks, func(r *launch.Rank) bool {
			return match(&r.Outcome) && (ended.IsZero() || r.Time.Add(margin).Before(ended))
		})
	}
	if ranks := lists.Where(l.Ranks, func(r *launch.Rank) bool { return r.How == launch.OutOfMemory }); ranks != nil {
		return &cause{launch.OutOfMemory, ranks}
	}
	if ranks := lists.Where(l.Ranks, func(r *launch.Rank) bool { return r.How == launch.Faulted && !r.Stack.InMPI() }); ranks != nil {
		return &cause{launch.Faulted, ranks}
	}
	markAborts(l, log)
	// A library may crash or give up because a peer has gone.
	inLibrary := before(0, func(f *launch.Outcome) bool { return f.How == launch.Faulted })
	anyStranded := stranded(l)
	deliberate := before(0, func(f *launch.Outcome) bool {
		return f.How == launch.Aborted || l.MPI && f.How == launch.Exited && (f.Code != 0 || f.Unfinalized || anyStranded)
	})
	switch {
	case inLibrary != nil && (deliberate == nil || !earliest(deliberate).Time.Before(earliest(inLibrary).Time)):
		first := earliest(inLibrary)
		return &cause{launch.Faulted, lists.Where(inLibrary, func(r *launch.Rank) bool { return launch.Alike(r, first) })}
	case deliberate != nil:
		first := earliest(deliberate)
		return &cause{first.How, lists.Where(deliberate, func(r *launch.Rank) bool {
			return r.How == first.How && (launch.Alike(r, first) || r.Time.Sub(first.Time) < together)
		})}
	}
	if ranks := before(0, func(f *launch.Outcome) bool {
		return f.How == launch.Killed && !signals.TellsToEnd(f.Signal.Number) && f.Signal.Number != 0
	}); ranks != nil && l.MPI {
		return &cause{launch.Killed, ranks}
	}
	if ranks := lists.Where(l.Ranks, killedItself); ranks != nil && l.MPI {
		return &cause{launch.Killed, ranks}
	}
	if c := libraryError(l, before(clockSkew, func(f *launch.Outcome) bool { return f.How == launch.FailedInMPI }), log, ended); c != nil {
		return c
	}
	// Only the ranks that wait for it in MPI_Finalize show that it never came.
	if slices.ContainsFunc(l.Ranks, func(r *launch.Rank) bool { return r.How == launch.Killed && r.Stack.Call == mpi.Finalize }) {
		if ranks := before(0, func(f *launch.Outcome) bool { return f.How == launch.Exited }); ranks != nil {
			return &cause{launch.Exited, ranks}
		}
	}
	return nil
}

// markAborts takes the output's word for who aborted where no stack shows it:
// in MPICH 5 and MVAPICH, MPI_Abort may return while the launcher acts on it.
func markAborts(l *launch.Launch, log *joblog.Log) {
	if !l.MPI || !l.Unfinished() || slices.ContainsFunc(l.Ranks, func(r *launch.Rank) bool { return r.How == launch.Aborted }) {
		return
	}
	for _, e := range log.Events {
		if e.Kind != joblog.Abort || e.Victim || e.Rank < 0 {
			continue
		}
		for _, r := range l.Ranks {
			if r.Rank == e.Rank && !r.Told && r.How < launch.Aborted {
				r.How = launch.Aborted
			}
		}
	}
}

func killedItself(r *launch.Rank) bool {
	return r.How == launch.Killed && (r.KilledItself ||
		r.Signal.Number == signals.KILL && !r.Stack.InMPI() && r.Stack.Calls("raise", "kill"))
}

// stranded reports whether some rank ended in the midst of communicating. As
// MPI_Finalize waits for everyone, no rank can then have been through it.
func stranded(l *launch.Launch) bool {
	return slices.ContainsFunc(l.Ranks, func(r *launch.Rank) bool {
		return r.Stack.Call != "" && r.Stack.Call != mpi.Finalize
	})
}

// libraryError finds the rank whose error was fatal, among those that merely
// lost their connection to it.
func libraryError(l *launch.Launch, failed []*launch.Rank, log *joblog.Log, ended time.Time) *cause {
	var named []int
	lostConnection, other := false, false
	for _, e := range log.Events {
		if e.Kind == joblog.MPIError {
			lostConnection, other = lostConnection || e.Lost, other || !e.Lost && !e.Victim
			if !e.Lost && !e.Victim && e.Rank >= 0 {
				named = append(named, e.Rank)
			}
		}
	}
	// A stripped library shows no sign of aborting, but its message names the rank.
	ranks := lists.Where(l.Ranks, func(r *launch.Rank) bool {
		return slices.Contains(named, r.Rank) && (slices.Contains(failed, r) || failed == nil && r.Stack.InMPI() && ended.IsZero())
	})
	if ranks != nil {
		return &cause{launch.FailedInMPI, ranks}
	}
	if failed == nil {
		return nil
	}
	first := earliest(failed)
	gone := lists.Where(l.Ranks, func(r *launch.Rank) bool {
		return r.How == launch.Killed && r.Time.Before(first.Time) && !r.KilledByLauncher
	})
	if gone != nil && !other {
		// A rank that waited in its abort to be killed has the time of that kill, not of its error.
		oneSweep := first.Signal.Number == signals.KILL && first.Time.Sub(gone[0].Time) < together
		if len(gone) == 1 && (lostConnection || surelyBefore(gone[0], first) && !oneSweep) {
			return &cause{launch.Killed, gone}
		}
		return nil
	}
	switch {
	case lostConnection && !other:
		return nil
	case len(failed) == len(l.Ranks) && !slices.ContainsFunc(failed, func(r *launch.Rank) bool { return !launch.Alike(r, first) }):
		return &cause{launch.FailedInMPI, failed}
	case !slices.ContainsFunc(failed, func(r *launch.Rank) bool { return r != first && !surelyBefore(first, r) }):
		return &cause{launch.FailedInMPI, []*launch.Rank{first}}
	}
	return &cause{launch.FailedInMPI, nil}
}
