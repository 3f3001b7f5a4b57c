package joblog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/internal/base/signals"
)

// failure works out how the process that wrote cause ended, and which it was.
func (l *Log) failure(cause *report, episode reports) *Failure {
	victims := episode.where(isVictim)
	others := episode.where(func(r *report) bool {
		return r != cause && !r.Victim && (isCause(r) || r.Kind == Signal) && !victims.echoes(r)
	})
	f := &Failure{cause: cause, ByStatus: cause.Code != 0 && cause.is(secondHand) && cause.Source != "hydra"}
	f.End, f.Signal = ending(cause, others.where(func(r *report) bool { return !l.differ(cause, r) }))

	// Several ranks may make the same mistake at once.
	f.messages = append(reports{cause}, others.where(func(r *report) bool {
		return alike(cause, r) && !victims.endedBetween(cause, r)
	})...)
	rest := others.where(func(r *report) bool { return !slices.Contains(f.messages, r) && f.agrees(r) })
	f.corroborate(l, rest, victims)
	if len(f.Ranks) == 0 && f.Signal == signals.ABRT {
		f.claimAborts(l, episode)
	}
	if len(f.Hosts) == 0 && len(f.Ranks) == 1 {
		f.Hosts = l.placement(f.Ranks[0], episode)
	}
	f.context = episode.where(func(r *report) bool {
		return r.Kind == SharedMemoryFull || r.Kind == MemoryLock
	})
	return f
}

// corroborate adds the messages that tell more of the same processes, and sets the
// origin. Where the cause names no rank, the first message that does has to.
func (f *Failure) corroborate(l *Log, rest, victims reports) {
	ranks, hosts := l.ranksOf(f.messages), hostsOf(f.messages)
	exit, sameFault := l.originsExit(f, rest), f.End == Signal && f.Signal != signals.ABRT
	var first *report
	for _, r := range rest {
		var belongs bool
		switch named := l.namesRanks(r); {
		case !named && r.Host == "", sameFault && r.Signal == f.Signal:
			belongs = true
		case named && len(ranks) > 0:
			belongs = l.namesAny(r, ranks...)
		case r.Kind == Exit && r != exit && (exit == nil || !alike(exit, r)):
		case named:
			first = cmp.Or(first, r)
			belongs = r == first || alike(first, r) && !victims.endedBetween(f.cause, r)
		default:
			belongs = len(hosts) == 0
		}
		if belongs {
			f.messages = append(f.messages, r)
		}
	}
	// A list of tasks may hold victims beside the ranks that spoke for themselves.
	if len(ranks) == 0 || sameFault {
		ranks = l.ranksOf(f.messages.where(func(r *report) bool { return len(ranks) == 0 || r.Signal == f.Signal || r.Kind != Exit }))
	}
	f.Ranks, f.Hosts = ranks, hostsOf(f.messages)
}

// claimAborts finds an origin that was still writing its core when its peers ended
// the step. Victims may abort too, so srun must list no more tasks than gave the message.
func (f *Failure) claimAborts(l *Log, episode reports) {
	aborts := episode.where(func(r *report) bool {
		return r.Source == "slurm" && r.Signal == signals.ABRT && f.cause.before(r)
	})
	ranks := l.ranksOf(aborts)
	lost := episode.first(func(r *report) bool { return r.Lost && l.namesAny(r, ranks...) })
	elsewhere := len(f.Hosts) > 0 && !slices.Equal(f.Hosts, hostsOf(aborts))
	if len(ranks) > 0 && len(ranks) <= f.told() && lost == nil && !elsewhere {
		f.messages = append(f.messages, aborts...)
		f.Ranks, f.Hosts = ranks, hostsOf(f.messages)
	}
}

// told returns how many times the failure's messages were written.
func (f *Failure) told() (n int) {
	for _, w := range f.messages {
		n += w.Count
	}
	return n
}

// ending returns how the process that wrote cause ended, given what followed it.
func ending(cause *report, later reports) (end Kind, signal int) {
	fault := later.first(func(r *report) bool { return r.Kind == Signal && signals.IsFault(r.Signal) })
	abort := later.first(func(r *report) bool { return r.Kind == Abort })
	switch cause.Kind {
	case MissingLibrary, Launch, Singletons:
		return Launch, 0
	case Abort, MPIError:
		return Abort, 0
	case Assertion:
		// MPICH's ends in MPI_Abort, unless the process crashes on the way there.
		if cause.Signal == 0 && fault == nil {
			return Abort, 0
		}
		if fault != nil && later.first(func(r *report) bool { return r.Signal == signals.ABRT }) == nil {
			return Signal, fault.Signal
		}
		return Signal, signals.ABRT
	case RuntimeError, PythonTraceback:
		if cause.Signal == 0 && abort != nil && !fault.before(abort) {
			return Abort, 0
		}
		if cause.Signal == 0 && fault != nil && fault.Signal == signals.ABRT && later.first(isExit) == nil {
			return Signal, fault.Signal
		}
	}
	if cause.Signal != 0 {
		return Signal, cause.Signal
	}
	return Exit, 0
}

func isExit(r *report) bool { return r.Kind == Exit }

// alike reports whether two messages tell of the same mistake.
func alike(a, b *report) bool {
	if a.Kind != b.Kind || a.Source != b.Source || a.Signal != b.Signal {
		return false
	}
	switch a.Kind {
	case Signal:
		return a.Signal != signals.KILL
	case Exit, Abort:
		return a.Code == b.Code && a.Source != "torchrun"
	}
	return a.Function == b.Function && a.Name == b.Name && Shape(a.Message) == Shape(b.Message)
}

// Shape is a message without the words that vary between runs: those with digits.
func Shape(message string) string {
	words := strings.Fields(message)
	return strings.Join(slices.DeleteFunc(words, func(w string) bool { return strings.ContainsAny(w, "0123456789") }), " ")
}

// agrees reports whether r could describe the end of the process that f is about.
func (f *Failure) agrees(r *report) bool {
	switch f.End {
	case Signal:
		// A handler may turn the signal into an exit or an MPI_Abort.
		return r.Signal == f.Signal || !f.cause.is(secondHand) && f.Signal != signals.ABRT && (r.Kind == Abort || r.Kind == Exit)
	case Abort:
		return r.Kind == Abort || r.Kind == Exit
	case Exit:
		return r.Kind == Exit || r.Kind == NoFinalize
	}
	return r.Kind == Exit
}

// originsExit returns the exit that is the origin's, or nil. An exit status says
// little: the victims of a crash exit with one as well.
func (l *Log) originsExit(f *Failure, rest reports) *report {
	if rest.first(func(r *report) bool { return r.Kind != Exit && r.Host != "" }) != nil {
		return nil
	}
	exit := rest.first(func(r *report) bool {
		knownStatus := f.cause.Source == "gfortran" && f.cause.Kind == RuntimeError
		return r.Kind == Exit && (r.Source != "slurm" || !l.proxied) && (!knownStatus || r.Code == f.cause.Code)
	})
	if exit == nil || f.End == Launch {
		return exit
	}
	// No more tasks are to blame than gave the message.
	if len(l.ranksOf(rest.where(func(r *report) bool { return r == exit || alike(exit, r) }))) > f.told() {
		return nil
	}
	return exit
}
