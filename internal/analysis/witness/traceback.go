package witness

import (
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/internal/analysis/backtrace"
	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
	"github.com/jobcrash/jobcrash/internal/stack/python"
)

// addTracebacks gives ranks that have no Python frames those that they printed.
// A traceback goes to a rank only if no other can have printed it.
func addTracebacks(job *launch.Job, log *joblog.Log, a *authors) {
	suspects, everyoneSeen := findSuspects(job)
	labelled, unlabelled := map[*launch.Rank]*joblog.Event{}, map[*launch.Rank][]*joblog.Event{}
	for i := range log.Events {
		e := &log.Events[i]
		if !isFatalTraceback(e) {
			continue
		}
		switch r := author(e, suspects); {
		case r == nil:
		case e.Rank >= 0 || e.PID > 0 || e.Task >= 0 && r.IsTask:
			labelled[r] = e // the last is the one that it did not outlive
		case everyoneSeen:
			unlabelled[r] = append(unlabelled[r], e)
		}
	}
	common := commonTraceback(log)
	for _, r := range suspects {
		e := labelled[r]
		if e == nil && len(unlabelled[r]) == 1 {
			e = unlabelled[r][0]
		}
		if own := a.errorOf(r); e == nil && own != nil && isFatalTraceback(own) {
			e = own
		}
		if e == nil && everyoneSeen && r.How == launch.Exited && !r.Launch.MPI {
			e = common
		}
		if e != nil && !r.Stack.HasPython() {
			if printed := printedStack(e, e.Frames); r.How == launch.Exited && !r.Launch.MPI {
				r.Stack = printed // the rest is only its way out
			} else {
				r.Stack = r.Stack.WithTraceback(printed)
			}
		}
	}
}

// commonTraceback returns the traceback that all who ended with one printed, or nil.
func commonTraceback(log *joblog.Log) (common *joblog.Event) {
	for i := range log.Events {
		switch e := &log.Events[i]; {
		case !isFatalTraceback(e) || e.Kind == joblog.Cleanup:
		case e.Signal != 0 || common != nil && !slices.Equal(common.Frames, e.Frames):
			return nil
		default:
			common = e
		}
	}
	return common
}

// findSuspects returns the ranks that ended in a way that makes Python print a
// traceback, and whether every rank of their launches was seen.
func findSuspects(job *launch.Job) (all []*launch.Rank, everyoneSeen bool) {
	everyoneSeen = true
	for _, l := range job.Launches {
		// For a thread that runs no Python, faulthandler lists only the others.
		ranks := lists.Where(l.Ranks, func(r *launch.Rank) bool { return r.How == launch.Faulted && r.Stack.RunsPython() || mayHaveRaised(r) })
		all, everyoneSeen = append(all, ranks...), everyoneSeen && (ranks == nil || len(l.Absent()) == 0)
	}
	return all, everyoneSeen
}

// isPython reports whether a process is Python. Of a task that no recorder saw,
// the program may be a script's name.
func isPython(r *launch.Rank) bool {
	return r.LoadedPython() || r.Stack.Has(func(f backtrace.Frame) bool { return f.Layer == backtrace.Interpreter }) ||
		python.IsInterpreter(r.Program) || strings.HasSuffix(r.Program, ".py")
}

// mayHaveRaised reports whether the rank ended as after an uncaught exception: with no
// Python code running, it exits with 1, or mpi4py aborts or waits to finalize.
func mayHaveRaised(r *launch.Rank) bool {
	return (r.How == launch.Exited && r.Code == 1 || r.How == launch.Aborted || r.How == launch.Killed && r.Stack.Call == mpi.Finalize) && !r.Quit &&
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
func author(e *joblog.Event, suspects []*launch.Rank) (found *launch.Rank) {
	for _, r := range suspects {
		if r.Fault().Number == e.Signal && fitsLabels(e, r) {
			if found != nil {
				return nil
			}
			found = r
		}
	}
	return found
}

// dropExitFrames leaves no stack to a process that shows only its way out. That is
// all there is of an interpreter or a system's command that has exited.
func dropExitFrames(job *launch.Job) {
	for _, l := range job.Launches {
		for _, r := range l.Ranks {
			if r.How == launch.Exited && !l.MPI {
				r.Stack = r.Stack.BeforeExit(backtrace.IsPackaged(r.Program))
				r.Truncated = r.Stack.Truncated
			}
		}
	}
}
