package triage

import (
	"slices"
	"time"

	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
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
	launch *Launch
	way    way
	ranks  []*Rank
}

func where(ranks []*Rank, match func(*Rank) bool) (some []*Rank) {
	for _, r := range ranks {
		if match(r) {
			some = append(some, r)
		}
	}
	return some
}

func earliest(ranks []*Rank) *Rank {
	return slices.MinFunc(ranks, func(a, b *Rank) int { return a.fate.time.Compare(b.fate.time) })
}

// surelyBefore allows for the clocks of two nodes.
func surelyBefore(a, b *Rank) bool {
	if a.Host == b.Host {
		return a.fate.time.Before(b.fate.time)
	}
	return a.fate.time.Add(clockSkew).Before(b.fate.time)
}

// findCause looks for what a rank brought upon itself, strongest evidence first.
// What happened after ended, when Slurm ended the job, is a consequence.
func findCause(l *Launch, log *joblog.Log, ended time.Time) *cause {
	before := func(margin time.Duration, match func(*fate) bool) []*Rank {
		return where(l.Ranks, func(r *Rank) bool {
			return match(&r.fate) && (ended.IsZero() || r.fate.time.Add(margin).Before(ended))
		})
	}
	if ranks := where(l.Ranks, func(r *Rank) bool { return r.fate.way == outOfMemory }); ranks != nil {
		return &cause{l, outOfMemory, ranks}
	}
	if ranks := where(l.Ranks, func(r *Rank) bool { return r.fate.way == faulted && !r.fate.stack.InMPI() }); ranks != nil {
		return &cause{l, faulted, ranks}
	}
	l.markAborts(log)
	// A library may crash or give up because a peer has gone.
	inLibrary := before(0, func(f *fate) bool { return f.way == faulted })
	stranded := l.stranded()
	deliberate := before(0, func(f *fate) bool {
		return f.way == aborted || l.MPI && f.way == exited && (f.code != 0 || f.unfinalized || stranded)
	})
	switch {
	case inLibrary != nil && (deliberate == nil || !earliest(deliberate).fate.time.Before(earliest(inLibrary).fate.time)):
		first := earliest(inLibrary)
		return &cause{l, faulted, where(inLibrary, func(r *Rank) bool { return alike(r, first) })}
	case deliberate != nil:
		first := earliest(deliberate)
		return &cause{l, first.fate.way, where(deliberate, func(r *Rank) bool {
			return r.fate.way == first.fate.way && (alike(r, first) || r.fate.time.Sub(first.fate.time) < together)
		})}
	}
	if ranks := before(0, func(f *fate) bool {
		return f.way == killed && !signals.TellsToEnd(f.signal.Number) && f.signal.Number != 0
	}); ranks != nil && l.MPI {
		return &cause{l, killed, ranks}
	}
	if ranks := where(l.Ranks, killedItself); ranks != nil && l.MPI {
		return &cause{l, killed, ranks}
	}
	if c := libraryError(l, before(clockSkew, func(f *fate) bool { return f.way == failedInMPI }), log, ended); c != nil {
		return c
	}
	// Only the ranks that wait for it in MPI_Finalize show that it never came.
	if slices.ContainsFunc(l.Ranks, func(r *Rank) bool { return r.fate.way == killed && r.fate.stack.Call == mpi.Finalize }) {
		if ranks := before(0, func(f *fate) bool { return f.way == exited }); ranks != nil {
			return &cause{l, exited, ranks}
		}
	}
	return nil
}

// markAborts takes the output's word for who aborted where no stack shows it:
// in MPICH 5 and MVAPICH, MPI_Abort may return while the launcher acts on it.
func (l *Launch) markAborts(log *joblog.Log) {
	if !l.MPI || !l.cut() || slices.ContainsFunc(l.Ranks, func(r *Rank) bool { return r.fate.way == aborted }) {
		return
	}
	for _, e := range log.Events {
		if e.Kind != joblog.Abort || e.Victim || e.Rank < 0 {
			continue
		}
		for _, r := range l.Ranks {
			if r.Rank == e.Rank && !r.fate.told && r.fate.way < aborted {
				r.fate.way = aborted
			}
		}
	}
}

// alike reports whether two ranks ended in the same place for the same reason.
func alike(a, b *Rank) bool {
	return a.fate.signal.Number == b.fate.signal.Number && a.fate.code == b.fate.code &&
		len(a.Frames) > 0 && position(a.fate.stack, allShowPython(a, b)) == position(b.fate.stack, allShowPython(a, b))
}

func killedItself(r *Rank) bool {
	return r.fate.way == killed && (r.Process.Exit != nil && r.Process.Exit.Killer == r.PID ||
		r.fate.signal.Number == signals.KILL && !r.fate.stack.InMPI() && r.fate.stack.Calls("raise", "kill"))
}

// stranded reports whether some rank ended in the midst of communicating. As
// MPI_Finalize waits for everyone, no rank can then have been through it.
func (l *Launch) stranded() bool {
	return slices.ContainsFunc(l.Ranks, func(r *Rank) bool {
		return r.fate.stack.Call != "" && r.fate.stack.Call != mpi.Finalize
	})
}

// libraryError finds the rank whose error was fatal, among those that merely
// lost their connection to it.
func libraryError(l *Launch, failed []*Rank, log *joblog.Log, ended time.Time) *cause {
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
	ranks := where(l.Ranks, func(r *Rank) bool {
		return slices.Contains(named, r.Rank) && (slices.Contains(failed, r) || failed == nil && r.fate.stack.InMPI() && ended.IsZero())
	})
	if ranks != nil {
		return &cause{l, failedInMPI, ranks}
	}
	if failed == nil {
		return nil
	}
	first := earliest(failed)
	gone := where(l.Ranks, func(r *Rank) bool {
		return r.fate.way == killed && r.fate.time.Before(first.fate.time) && !r.swept
	})
	if gone != nil && !other {
		// A rank that waited in its abort to be killed has the time of that kill, not of its error.
		oneSweep := first.fate.signal.Number == signals.KILL && first.fate.time.Sub(gone[0].fate.time) < together
		if len(gone) == 1 && (lostConnection || surelyBefore(gone[0], first) && !oneSweep) {
			return &cause{l, killed, gone}
		}
		return nil
	}
	switch {
	case lostConnection && !other:
		return nil
	case len(failed) == len(l.Ranks) && !slices.ContainsFunc(failed, func(r *Rank) bool { return !alike(r, first) }):
		return &cause{l, failedInMPI, failed}
	case !slices.ContainsFunc(failed, func(r *Rank) bool { return r != first && !surelyBefore(first, r) }):
		return &cause{l, failedInMPI, []*Rank{first}}
	}
	return &cause{l, failedInMPI, nil}
}
