package joblog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/internal/signals"
	"github.com/jobcrash/jobcrash/internal/slurm"
)

// maxOrigins bounds the ranks and hosts that a verdict lists.
const maxOrigins = 1 << 16

// origin is who failed first.
type origin struct {
	ranks []int
	hosts []string
}

// failure works out how the process that wrote cause ended, and which it was.
func (l *Log) failure(cause *report, episode reports) *finding {
	victims := episode.where(isVictim)
	others := episode.where(func(r *report) bool {
		return r != cause && !r.Victim && (isCause(r) || r.Kind == Signal) && !victims.echoes(r)
	})
	f := &finding{cause: cause}
	f.kind, f.signal = ending(cause, others.where(func(r *report) bool { return !l.differ(cause, r) }))

	// Several ranks may make the same mistake at once.
	f.witnesses = append(reports{cause}, others.where(func(r *report) bool {
		return alike(cause, r) && !victims.endedBetween(cause, r)
	})...)
	f.origin = origin{l.ranksOf(f.witnesses), hostsOf(f.witnesses)}

	// Other messages tell the rest of what is known of the same processes. Where
	// the cause names none, the first of those messages has to.
	named := len(f.ranks) > 0
	var first *report
	for _, r := range others {
		if !f.agrees(r) || slices.Contains(f.witnesses, r) {
			continue
		}
		ranks := l.ranks(r)
		switch {
		case len(ranks) == 0 && r.Host == "":
		case f.kind == kindSignal && f.signal != signals.ABRT && r.Signal == f.signal:
			f.ranks = append(f.ranks, ranks...)
		case named && len(ranks) > 0:
			if !slices.ContainsFunc(ranks, func(n int) bool { return slices.Contains(f.ranks, n) }) {
				continue
			}
		case r.Kind == Exit && !l.exitNames(r, f, others):
			continue
		case len(ranks) > 0 && (first == nil || alike(first, r) && !victims.endedBetween(cause, r)):
			first, f.ranks = cmp.Or(first, r), append(f.ranks, ranks...)
		case len(ranks) > 0 || len(f.hosts) > 0:
			continue
		}
		f.witnesses, f.hosts = append(f.witnesses, r), append(f.hosts, hostsOf(reports{r})...)
	}
	if len(f.hosts) == 0 && len(f.ranks) == 1 {
		f.hosts = l.placement(f.ranks[0], episode)
	}
	f.context = episode.where(func(r *report) bool {
		return r.Kind == SharedMemoryFull || r.Kind == MemoryLock || r.Kind == RuntimeError && r.is(doubtful) && r.before(cause)
	})
	f.ranks, f.hosts = distinct(f.ranks), distinct(f.hosts)
	return f
}

// ending returns the kind of verdict for cause, given what followed it.
func ending(cause *report, later reports) (kind string, signal int) {
	fault := later.first(func(r *report) bool { return r.Kind == Signal && signals.IsFault(r.Signal) })
	abort := later.first(func(r *report) bool { return r.Kind == Abort })
	switch cause.Kind {
	case MissingLibrary, Launch, Singletons:
		return kindLaunch, 0
	case Abort, MPIError:
		return kindAbort, 0
	case Assertion:
		// MPICH's ends in MPI_Abort, unless the process crashes on the way there.
		if cause.Signal == 0 && fault == nil {
			return kindAbort, 0
		}
		if fault != nil && later.first(func(r *report) bool { return r.Signal == signals.ABRT }) == nil {
			return kindSignal, fault.Signal
		}
		return kindSignal, signals.ABRT
	case RuntimeError, PythonTraceback:
		if cause.Signal == 0 && abort != nil && !fault.before(abort) {
			return kindAbort, 0
		}
		if cause.Signal == 0 && fault != nil && fault.Signal == signals.ABRT && later.first(isExit) == nil {
			return kindSignal, fault.Signal
		}
	}
	if cause.Signal != 0 {
		return kindSignal, cause.Signal
	}
	return kindExit, 0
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
	return a.Function == b.Function && a.Name == b.Name && shape(a.Message) == shape(b.Message)
}

// agrees reports whether r could describe the end of the process that f is about.
func (f *finding) agrees(r *report) bool {
	switch f.kind {
	case kindSignal:
		// A handler may turn the signal into an exit or an MPI_Abort.
		return r.Signal == f.signal || !f.cause.is(secondHand) && f.signal != signals.ABRT && (r.Kind == Abort || r.Kind == Exit)
	case kindAbort:
		return r.Kind == Abort || r.Kind == Exit
	case kindExit:
		return r.Kind == Exit || r.Kind == NoFinalize
	}
	return r.Kind == Exit
}

// exitNames reports whether an exit is that of the origin. An exit status says
// little: the victims of a crash exit with one as well.
func (l *Log) exitNames(r *report, f *finding, others reports) bool {
	if r.Source == "slurm" && l.proxied {
		return false
	}
	if f.cause.Source == "gfortran" && f.cause.Kind == RuntimeError && r.Code != f.cause.Code {
		return false
	}
	if others.first(func(o *report) bool { return o.Kind != Exit && o.Host != "" && f.agrees(o) }) != nil {
		return false
	}
	// No more tasks are to blame than gave the message.
	told := 0
	for _, w := range f.witnesses {
		if alike(f.cause, w) {
			told += w.Count
		}
	}
	return f.kind == kindLaunch || len(l.ranksOf(others.where(func(o *report) bool { return o == r || alike(r, o) }))) <= told
}

// placement returns the host on which srun says that a rank ran.
func (l *Log) placement(rank int, episode reports) []string {
	for _, r := range episode {
		if hosts := hostsOf(reports{r}); len(hosts) == 1 && slices.Contains(l.ranks(r), rank) {
			return hosts
		}
	}
	return nil
}

// ranks returns the ranks that r is about.
func (l *Log) ranks(r *report) []int {
	switch {
	case r.Rank >= 0:
		return []int{r.Rank}
	case l.proxied:
		return nil
	case r.Task >= 0:
		return []int{r.Task}
	}
	var ranks []int
	for span := range strings.SplitSeq(r.Tasks, ",") {
		low, high, _ := strings.Cut(span, "-")
		for n, end := rank(low), rank(cmp.Or(high, low)); n >= 0 && n <= end && len(ranks) < maxOrigins; n++ {
			ranks = append(ranks, n)
		}
	}
	return ranks
}

func (l *Log) ranksOf(rs reports) []int {
	var ranks []int
	for _, r := range rs {
		if len(ranks) < maxOrigins {
			ranks = append(ranks, l.ranks(r)...)
		}
	}
	return distinct(ranks)
}

func hostsOf(rs reports) []string {
	var hosts []string
	for _, r := range rs {
		if r.Host != "" && len(hosts) < maxOrigins {
			// A list that does not parse names no host.
			names, _ := slurm.ExpandHosts(r.Host)
			hosts = append(hosts, names...)
		}
	}
	return distinct(hosts)
}

func distinct[T cmp.Ordered](list []T) []T {
	slices.Sort(list)
	return slices.Compact(list[:min(len(list), maxOrigins)])
}
