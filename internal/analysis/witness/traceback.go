package witness

import (
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/backtrace"
	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
	"github.com/jobcrash/jobcrash/internal/stack/python"
)

// suspect is a rank that ended in a way that makes Python print a traceback.
type suspect struct {
	*launch.Rank
	signal     int  // of its fault, or 0 after an exception
	isTask     bool // srun's label for it is its number, as it is not under a proxy
	labelled   *joblog.Event
	unlabelled []*joblog.Event
}

// addTracebacks gives ranks that have no Python frames those that they printed.
// A traceback goes to a rank only if no other can have printed it.
func addTracebacks(job *launch.Job, log *joblog.Log) {
	suspects, everyoneSeen := findSuspects(job)
	for i := range log.Events {
		e := &log.Events[i]
		if !isFatalTraceback(e) {
			continue
		}
		switch s := author(e, suspects); {
		case s == nil:
		case e.Rank >= 0 || e.PID > 0 || e.Task >= 0 && s.isTask:
			s.labelled = e // the last is the one that it did not outlive
		case everyoneSeen:
			s.unlabelled = append(s.unlabelled, e)
		}
	}
	for _, s := range suspects {
		e := s.labelled
		if e == nil && len(s.unlabelled) == 1 {
			e = s.unlabelled[0]
		}
		if e != nil && !s.Stack.HasPython() {
			s.Stack = s.Stack.WithTraceback(printedStack(e, e.Frames))
			s.Frames = s.Stack.Frames
		}
	}
}

// findSuspects also reports whether every rank of their launches was seen.
func findSuspects(job *launch.Job) (all []*suspect, everyoneSeen bool) {
	everyoneSeen = true
	for _, l := range job.Launches {
		// For a thread that runs no Python, faulthandler lists only the others.
		ranks := lists.Where(l.Ranks, func(r *launch.Rank) bool {
			return r.How == launch.Faulted && r.Stack.RunsPython() || mayHaveRaised(r)
		})
		for _, r := range ranks {
			all = append(all, &suspect{Rank: r, signal: r.Fault().Number, isTask: isTask(r)})
		}
		everyoneSeen = everyoneSeen && (ranks == nil || len(l.Absent()) == 0)
	}
	return all, everyoneSeen
}

// isTask reports whether Slurm started the rank itself, and under its own number.
func isTask(r *launch.Rank) bool {
	s := r.Node.StepByID(r.Step)
	return s != nil && launch.IsNumbered(s.ID) && slices.ContainsFunc(s.Tasks, func(t archive.Task) bool { return t.PID == r.PID && t.ID == r.Rank })
}

// isPython reports whether a process is Python. Of a task that no recorder saw,
// the program may be a script's name.
func isPython(r *launch.Rank) bool {
	return r.Node.IsPython(r.Process) || r.Stack.Has(func(f backtrace.Frame) bool { return f.Layer == backtrace.Interpreter }) ||
		python.IsInterpreter(r.Program) || strings.HasSuffix(r.Program, ".py")
}

// mayHaveRaised reports whether the rank ended as after an uncaught exception: with no
// Python code running, it exits with 1, or mpi4py aborts or waits to finalize.
func mayHaveRaised(r *launch.Rank) bool {
	return (r.How == launch.Exited && r.Code == 1 || r.How == launch.Aborted || r.How == launch.Killed && r.Stack.Call == mpi.Finalize) &&
		(r.Stack.Raised || !r.Stack.RunsPython() && !r.Stack.Truncated && isPython(r))
}

// isFatalTraceback leaves out one that begins inside a function: it was caught there.
func isFatalTraceback(e *joblog.Event) bool {
	if e.Kind != joblog.PythonTraceback || len(e.Frames) == 0 {
		return false
	}
	outermost := e.Frames[len(e.Frames)-1].Function
	return e.Signal != 0 || outermost == "<module>" || outermost == "_run_module_as_main"
}

// author returns the only suspect whose end and labels fit a traceback, or nil.
func author(e *joblog.Event, suspects []*suspect) (found *suspect) {
	for _, s := range suspects {
		r := s.Rank
		if s.signal == e.Signal && (e.Rank < 0 || e.Rank == r.Rank) && (e.PID <= 0 || e.PID == r.PID) && (e.Task < 0 || !s.isTask || e.Task == r.Rank) {
			if found != nil {
				return nil
			}
			found = s
		}
	}
	return found
}
