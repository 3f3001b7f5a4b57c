package joblog

import (
	"cmp"
	"slices"

	"github.com/jobcrash/jobcrash/internal/base/signals"
)

// Failure is several messages that tell of one failure.
type Failure struct {
	// End is how the process ended: Signal, Abort, Exit, Launch if it never ran, or
	// OutOfMemory. It is "" if the output shows a failure and does not decide how.
	End    Kind
	Signal int
	// Ranks and Hosts are the origin, and empty where the output does not decide it.
	Ranks []int
	Hosts []string

	// Evidence holds a few of the messages, one of each sort. The first is the most telling.
	Evidence []Event
	// Address is that of a fault, and Frames are where it was, innermost first, if any message says.
	Address string
	Frames  []Frame
	// Own means a fault in the program's own code that no lack of memory came before.
	Own bool
	// ByStatus means that Signal is inferred from an exit status.
	ByStatus bool

	cause    *report
	messages reports // about the origin, the cause among them
	context  reports // further evidence, which names no origin
}

// Failures returns what the output says failed before Slurm ended the job: the first
// failure of a process, a lack of memory, or else the most telling sign of either.
// A notice that ours refuses does not count, and neither do its consequences.
func (l *Log) Failures(ours func(*Event) bool) (found []*Failure) {
	var all reports
	var foreign *report // the latest notice of another job or attempt
	for i := range l.reports {
		if r := &l.reports[i]; r.EndsJob() && !ours(&r.Event) {
			foreign = r
		} else if r.EndsJob() || !follows(r, foreign) {
			all = append(all, r)
		}
	}
	notice := cmp.Or(all.first(func(r *report) bool { return r.Kind == NodeFailure }), all.first((*report).EndsJob))
	live := all.where(func(r *report) bool { return !follows(r, notice) && !l.survived(r, all, notice) })
	oom := live.first(isOOM)
	if cause := firstCause(live); cause != nil {
		f := l.failure(cause, live.episode(cause))
		f.Own = isOwnFault(cause) && (oom == nil || cause.before(oom) && !live.first(isKill).before(cause))
		if notice != nil {
			f.context = append(f.context, notice)
		}
		found = append(found, f)
	}
	if oom != nil {
		found = append(found, l.outOfMemory(live))
	}
	if found == nil && notice == nil {
		found = undecided(all)
	}
	for _, f := range found {
		f.collectEvidence()
	}
	return found
}

func isOOM(r *report) bool  { return r.Kind == OutOfMemory }
func isKill(r *report) bool { return r.Kind == Signal && r.Signal == signals.KILL }

func isOwnFault(r *report) bool {
	return r.Kind == Assertion && r.Source == "glibc" || r.Kind == HeapCheck ||
		r.Signal == signals.SEGV || r.Signal == signals.FPE || r.Signal == signals.ILL
}

// How many ordinary lines show that a job carried on: other ranks write a few
// while one dies, and a dying job writes many that no format knows.
const (
	linesBeforeEnd  = 8
	linesWhileDying = 200
)

// follows reports whether r is a consequence of Slurm's notice. A requeued job
// may append its next attempt to the same file.
func follows(r, notice *report) bool {
	if !notice.before(r) {
		return false
	}
	return notice.Kind != Requeued && notice.Kind != Preempted || r.plainLines-notice.plainLines < linesWhileDying
}

// survived reports whether the job went on after a message that need not be fatal.
func (l *Log) survived(r *report, all reports, notice *report) bool {
	if !r.is(survivable) {
		return false
	}
	end := l.plainLines[r.Input]
	if r.before(notice) {
		end = notice.plainLines
	}
	// A script goes on after a command that it cannot run, so that must be its
	// last word, or be followed by the shell's status for it.
	if r.Kind == Launch || r.Kind == Complaint {
		status := all.first(func(o *report) bool { return o.Kind == Exit && (o.Code == 126 || o.Code == 127) })
		return status == nil && (end > r.plainLines || all.first(func(o *report) bool { return o.Kind != Launch }) != nil)
	}
	// Any later sign of death nearby confirms it, unless it is another process's.
	confirmed := all.first(func(o *report) bool {
		near := o.Input != r.Input || r.before(o) && o.plainLines-r.plainLines < linesWhileDying
		return near && (o.Kind == Exit || o.Kind == Abort || o.Kind == NoFinalize || o.Lost) && !follows(o, notice) && !l.differ(r, o)
	})
	if confirmed != nil {
		return false
	}
	crashed := all.first(func(o *report) bool { return r.before(o) && !follows(o, notice) && isCause(o) && !o.is(survivable) })
	return crashed != nil || end-r.plainLines > linesBeforeEnd || notice == nil && end > r.plainLines
}

func (l *Log) outOfMemory(live reports) *Failure {
	f := &Failure{End: OutOfMemory, messages: live.where(isOOM)}
	f.cause, f.Hosts = f.messages[0], hostsOf(f.messages)
	// mpirun names the first process to die; the others' SIGKILL proves nothing.
	if r := live.first(func(r *report) bool { return isKill(r) && r.Source == "openmpi" && r.Rank >= 0 }); r != nil {
		if len(f.Hosts) == 0 || slices.Contains(f.Hosts, r.Host) {
			f.messages, f.Ranks, f.Hosts = append(f.messages, r), []int{r.Rank}, []string{r.Host}
		}
	}
	return f
}

// undecided returns the most telling sign of a failure in output that shows no cause.
func undecided(all reports) []*Failure {
	signs := all.where(func(r *report) bool {
		switch r.Kind {
		case Note, MemoryLock, SharedMemoryFull, Singletons, Launch, Complaint:
			return false
		case RuntimeError:
			return r.Message != "STOP 0"
		}
		return true
	})
	if len(signs) == 0 {
		return nil
	}
	telling := slices.MaxFunc(signs, func(a, b *report) int { return doubtWeight(a) - doubtWeight(b) })
	return []*Failure{{ByStatus: telling.is(doubtful), cause: telling, messages: reports{telling}, context: signs}}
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

const maxEvidence = 6

// collectEvidence fills in what the failure's messages say.
func (f *Failure) collectEvidence() {
	// One message of each sort says more than the same one from six ranks.
	var shown reports
	for _, r := range slices.Concat(f.messages, f.context) {
		same := func(o *report) bool { return o.Kind == r.Kind && o.Source == r.Source && o.traits == r.traits }
		if len(shown) < maxEvidence && shown.first(same) == nil {
			shown, f.Evidence = append(shown, r), append(f.Evidence, r.Event)
		}
	}
	for _, r := range f.messages {
		// The "address" of a signal that was sent is a uid and a pid.
		if f.Address == "" && (f.Signal == signals.SEGV || f.Signal == signals.BUS) {
			f.Address = r.Address
		}
		// The line of a script is where a program was started, not where it crashed.
		if f.Frames == nil && r.Source != "shell" {
			f.Frames = r.Place()
		}
	}
}
