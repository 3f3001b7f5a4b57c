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
	// The last words, if they are needed, come last.
	Evidence []Event
	// Address is that of a fault, and Frames are where it was, innermost first, if any message says.
	Address string
	Frames  []Frame
	// Own means a fault in the program's own code that no lack of memory came before.
	Own bool
	// ByStatus means that Signal is inferred from an exit status.
	ByStatus bool

	cause         *report
	words         []Event // the last before it, where its messages do not say what was wrong
	before, after string  // other errors, which may have to do with it
	messages      reports // about the origin, the cause among them
	context       reports // further evidence, which names no origin
}

// Failures returns what the output says failed before Slurm ended the job: the first
// failure of a process, a lack of memory, or else the most telling sign of either.
// A notice that ours refuses does not count, and neither do its consequences.
func (l *Log) Failures(ours func(*Event) bool) (found []*Failure) {
	all, notice := l.current(ours)
	var live, survived reports
	for _, r := range all {
		switch {
		// Slurm reports a kill for memory only when the step ends, and the job may have hung until then.
		case follows(r, notice) && (!isOOM(r) || r.is(doubtful)):
		case l.survived(r, all, notice):
			survived = append(survived, r)
		default:
			live = append(live, r)
		}
	}
	oom, cause := live.first(isOOM), firstCause(live)
	// Older releases say of jobs that finish that they exceeded their memory "at some point".
	if live.first(func(r *report) bool { return isOOM(r) && !r.is(doubtful) }) == nil && live.first(isKill) == nil &&
		(cause == nil || cause.isOwnWords()) {
		oom = nil
	}
	if cause != nil {
		f := l.failure(cause, live.episode(cause))
		if r := l.precursor(cause, survived); r != nil && cause.Cause == "" {
			f.before, f.context = r.Message, append(f.context, r)
		} else {
			f.before = cmp.Or(cause.Cause, l.childsError(cause))
		}
		if r := cmp.Or(lastError(cause, live), overtaken(cause, live)); r != nil {
			f.after = r.Message
		} else {
			f.after = l.lastComplaint(cause, live)
		}
		if f.messages.first((*report).isOwnWords) == nil && cause.Kind != RuntimeError {
			f.words = l.wordsBefore(cause)
		}
		f.Own = isOwnFault(cause) && (oom == nil || cause.before(oom) && !live.first(isKill).before(cause))
		found = append(found, f)
	}
	if oom != nil {
		found = append(found, l.outOfMemory(live))
	}
	if found == nil && notice == nil {
		found = l.undecided(all)
	}
	for _, f := range found {
		if notice != nil {
			f.context = append(f.context, notice)
		}
		f.collectEvidence()
	}
	return found
}

// current returns the reports of this attempt and of its last workers, and the notice with which Slurm ended it, or nil.
func (l *Log) current(ours func(*Event) bool) (all reports, notice *report) {
	var foreign *report // the latest notice of another job or attempt
	for i := range l.reports {
		if r := &l.reports[i]; r.EndsJob() && !ours(&r.Event) {
			foreign = r
		} else if r.EndsJob() || !follows(r, foreign) {
			all = append(all, r)
		}
	}
	if restart := l.restarted(all); restart != nil {
		all = all.where(func(r *report) bool { return r != restart && !r.before(restart) })
	}
	return all, cmp.Or(all.first(func(r *report) bool { return r.Kind == NodeFailure }), all.first((*report).EndsJob))
}

func isOOM(r *report) bool  { return r.Kind == OutOfMemory }
func isKill(r *report) bool { return r.Kind == Signal && r.Signal == signals.KILL }

func isOwnFault(r *report) bool {
	return r.Kind == Assertion && r.Source == "glibc" || r.Kind == HeapCheck ||
		r.Signal == signals.SEGV || r.Signal == signals.FPE || r.Signal == signals.ILL
}

// follows reports whether r is a consequence of Slurm's notice. A requeued job
// may append its next attempt to the same file.
func follows(r, notice *report) bool {
	if !notice.before(r) {
		return false
	}
	return notice.Kind != Requeued && notice.Kind != Preempted || r.plainLines-notice.plainLines < linesWhileDying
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
	if len(f.Evidence) > 0 {
		f.Evidence[0].Cause, f.Evidence[0].Later = cmp.Or(f.before, f.Evidence[0].Cause), f.after
	}
	for _, e := range f.words {
		e.LastWords = true
		f.Evidence = append(f.Evidence, e)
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
