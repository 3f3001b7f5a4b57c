package joblog

import (
	"slices"

	"github.com/jobcrash/jobcrash/internal/base/signals"
)

// The kinds of Verdict.
const (
	kindSignal      = "signal"
	kindAbort       = "mpi-abort"
	kindExit        = "exit"
	kindOOM         = "oom"
	kindTimeout     = "timeout"
	kindCancelled   = "cancelled"
	kindNodeFailure = "node-failure"
	kindLaunch      = "launch"
	kindNone        = "none"
	kindUnknown     = "unknown"
)

// Verdict is the cause of a job's end, as far as its output shows. Ranks and Hosts
// are the origin, and empty where the output does not decide it.
type Verdict struct {
	Kind      string   `json:"kind"`
	Signal    string   `json:"signal"`
	Ranks     []int    `json:"ranks"`
	Hosts     []string `json:"hosts"`
	Summary   string   `json:"summary"`
	Signature string   `json:"signature"`
	Evidence  []Event  `json:"evidence"` // the few events that it rests on, the cause first
}

// A finding is a verdict before it is put into words.
type finding struct {
	kind      string
	signal    int
	cause     *report // the most telling message
	witnesses reports // the messages about the origin, the cause among them
	context   reports // further evidence, which names no origin
	origin
}

// Verdict judges all that has been scanned.
func (l *Log) Verdict() Verdict {
	all := make(reports, len(l.reports))
	for i := range l.reports {
		all[i] = &l.reports[i]
	}
	return l.judge(all).verdict()
}

func (l *Log) judge(all reports) *finding {
	notice := all.first(isNodeFailure)
	if notice == nil {
		notice = all.first(endsJob)
	}
	live := all.where(func(r *report) bool { return !follows(r, notice) && !l.survived(r, all, notice) })
	cause := firstCause(live)
	// A node that dies or runs out of memory makes its peers fail before Slurm
	// notices, so only a fault of the program's own can come ahead of those.
	own := cause != nil && isOwnFault(cause)
	if oom := live.first(isOOM); oom != nil && (!own || !cause.before(oom) || live.first(isKill).before(cause)) {
		return l.outOfMemory(live)
	}
	switch {
	case notice != nil && (cause == nil || isNodeFailure(notice) && !own):
		return endedBySlurm(notice, all)
	case cause != nil:
		f := l.failure(cause, live.episode(cause))
		if notice != nil {
			f.context = append(f.context, notice)
		}
		return f
	}
	return undecided(all)
}

func isNodeFailure(r *report) bool { return r.Kind == NodeFailure }
func isOOM(r *report) bool         { return r.Kind == OutOfMemory }
func isKill(r *report) bool        { return r.Kind == Signal && r.Signal == signals.KILL }

func endsJob(r *report) bool {
	return r.Kind == TimeLimit || r.Kind == Preempted || r.Kind == Requeued || r.Kind == Cancelled && !r.Victim
}

func isOwnFault(r *report) bool {
	return r.Kind == Assertion && r.Source == "glibc" || r.Kind == HeapCheck ||
		r.Signal == signals.SEGV || r.Signal == signals.FPE || r.Signal == signals.ILL
}

// How many ordinary lines show that a job carried on: other ranks write a few
// while one dies, and a dying job writes many that no format knows.
const (
	lastWords  = 8
	deathNoise = 200
)

// follows reports whether r is a consequence of Slurm's notice. A requeued job
// may append its next attempt to the same file.
func follows(r, notice *report) bool {
	if !notice.before(r) {
		return false
	}
	return notice.Kind != Requeued && notice.Kind != Preempted || r.chatter-notice.chatter < deathNoise
}

// survived reports whether the job went on after a message that need not be fatal.
func (l *Log) survived(r *report, all reports, notice *report) bool {
	if !r.is(survivable) {
		return false
	}
	end := l.chatter[r.Input]
	if r.before(notice) {
		end = notice.chatter
	}
	// A script goes on after a command that it cannot run, so that must be its
	// last word, or be followed by the shell's status for it.
	if r.Kind == Launch {
		status := all.first(func(o *report) bool { return o.Kind == Exit && (o.Code == 126 || o.Code == 127) })
		return status == nil && (end > r.chatter || all.first(func(o *report) bool { return o.Kind != Launch }) != nil)
	}
	// Any later sign of death nearby confirms it, unless it is another process's.
	confirmed := all.first(func(o *report) bool {
		near := o.Input != r.Input || r.before(o) && o.chatter-r.chatter < deathNoise
		return near && (o.Kind == Exit || o.Kind == Abort || o.Kind == NoFinalize || o.Lost) && !follows(o, notice) && !l.differ(r, o)
	})
	if confirmed != nil {
		return false
	}
	crashed := all.first(func(o *report) bool { return r.before(o) && !follows(o, notice) && isCause(o) && !o.is(survivable) })
	return crashed != nil || end-r.chatter > lastWords || notice == nil && end > r.chatter
}

func endedBySlurm(notice *report, all reports) *finding {
	f := &finding{kind: kindCancelled, cause: notice, witnesses: reports{notice}}
	switch notice.Kind {
	case TimeLimit:
		f.kind = kindTimeout
		if job := all.first(func(r *report) bool { return r.Kind == TimeLimit && r.Step == "" }); job != nil {
			f.cause, f.witnesses = job, reports{job}
		}
	case NodeFailure:
		f.kind, f.witnesses = kindNodeFailure, all.where(isNodeFailure)
		f.hosts = hostsOf(f.witnesses)
	}
	return f
}

func (l *Log) outOfMemory(live reports) *finding {
	f := &finding{kind: kindOOM, witnesses: live.where(isOOM)}
	f.cause, f.hosts = f.witnesses[0], hostsOf(f.witnesses)
	// mpirun names the first process to die; the others' SIGKILL proves nothing.
	if r := live.first(func(r *report) bool { return isKill(r) && r.Source == "openmpi" && r.Rank >= 0 }); r != nil {
		if len(f.hosts) == 0 || slices.Contains(f.hosts, r.Host) {
			f.witnesses, f.origin = append(f.witnesses, r), origin{[]int{r.Rank}, []string{r.Host}}
		}
	}
	return f
}

// undecided is the finding for output with no cause in it.
func undecided(all reports) *finding {
	signs := all.where(func(r *report) bool {
		switch r.Kind {
		case Note, MemoryLock, SharedMemoryFull, Singletons, Launch:
			return false
		case RuntimeError:
			return r.Message != "STOP 0"
		}
		return true
	})
	if len(signs) == 0 {
		return &finding{kind: kindNone}
	}
	telling := slices.MaxFunc(signs, func(a, b *report) int { return doubtWeight(a) - doubtWeight(b) })
	return &finding{kind: kindUnknown, cause: telling, witnesses: reports{telling}, context: signs}
}

func doubtWeight(r *report) int {
	switch {
	case r.Kind == Signal && r.is(doubtful):
		return 4
	case r.Lost:
		return 3
	case isKill(r), r.Kind == Cancelled:
		return 2
	case r.Kind != Cleanup:
		return 1
	}
	return 0
}
