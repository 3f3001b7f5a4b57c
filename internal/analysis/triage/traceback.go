package triage

import (
	"path"
	"slices"
	"strconv"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/base/lazy"
	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
)

// suspect is a rank that ended in a way that makes Python print a traceback.
type suspect struct {
	*Rank
	signal     int  // of its fault, or 0 after an exception
	isTask     bool // srun's label for it is its number, as it is not under a proxy
	labelled   *joblog.Event
	unlabelled []*joblog.Event
}

// addTracebacks gives ranks that have no Python frames those that they printed.
// A traceback goes to a rank only if no other can have printed it.
func (c *census) addTracebacks(log *joblog.Log) {
	suspects, everyoneSeen := c.suspects()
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
		if e != nil && !s.fate.stack.has(isPython) {
			s.fate.stack = s.fate.stack.withTraceback(e)
			s.Frames = s.fate.stack.Frames
		}
	}
}

// suspects also reports whether every rank of their launches was seen.
func (c *census) suspects() (all []*suspect, everyoneSeen bool) {
	everyoneSeen = true
	for _, l := range c.launches {
		// For a thread that runs no Python, faulthandler lists only the others.
		ranks := where(l.Ranks, func(r *Rank) bool {
			s := r.fate.stack
			return r.fate.way == faulted && (s.has(isEvaluator) || s.has(isPython)) || s.has(isInterpreter) && r.raised()
		})
		for _, r := range ranks {
			all = append(all, &suspect{Rank: r, signal: r.Fault().Number, isTask: slices.ContainsFunc(r.Node.Steps, func(s archive.Step) bool {
				return isNumbered(s.ID) && slices.ContainsFunc(s.Tasks, func(t archive.Task) bool { return t.PID == r.PID && t.ID == r.Rank })
			})})
		}
		everyoneSeen = everyoneSeen && (ranks == nil || len(l.absent()) == 0)
	}
	return all, everyoneSeen
}

// raised reports whether the rank ended as after an uncaught exception: with no
// Python code running, it exits with 1, or mpi4py aborts or waits to finalize.
func (r *Rank) raised() bool {
	f := r.fate
	return !f.stack.has(isEvaluator) && !f.stack.has(isPython) && !f.stack.Truncated &&
		(f.way == exited && f.code == 1 || f.way == aborted || f.way == killed && f.stack.Call == mpi.Finalize)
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

// withTraceback returns the stack with a traceback's frames. The text does not say
// which call of the evaluator ran which, so all follow the innermost.
func (s *Stack) withTraceback(e *joblog.Event) *Stack {
	var frames []Frame
	for _, f := range e.Frames {
		if e.Signal != 0 {
			f.Function, f.File = unescape(f.Function), unescape(f.File)
		}
		frames = append(frames, Frame{Function: f.Function, File: path.Base(f.File), Path: f.File, Line: f.Line, Python: true, FromOutput: true})
	}
	at := slices.IndexFunc(s.Frames, isEvaluator)
	if at < 0 {
		at = slices.IndexFunc(s.Frames, func(f Frame) bool { return isInterpreter(f) && !f.Inlined })
	}
	with := newStack(slices.Concat(s.Frames[:at+1], frames, s.Frames[at+1:]), s.Truncated)
	with.raised = e.Signal == 0
	return with
}

var escape = lazy.Regexp(`\\(x[0-9a-f]{2}|u[0-9a-f]{4}|U[0-9a-f]{8})`)

// unescape undoes what faulthandler does to all but printable ASCII.
func unescape(text string) string {
	return escape().ReplaceAllStringFunc(text, func(code string) string {
		n, _ := strconv.ParseUint(code[2:], 16, 32) // the pattern saw to it
		return string(rune(n))
	})
}
