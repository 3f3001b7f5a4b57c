package triage

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/base/signals"
	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
)

// explain puts a cause into words.
func (q *inquiry) explain(c *cause) *Verdict {
	if len(c.ranks) == 0 {
		v := &Verdict{Kind: KindMPIAbort, Summary: "an MPI error was fatal, but the evidence does not show on which rank first"}
		return v.blame(c.launch, nil, "")
	}
	// The sentence is about the first; others that ended differently follow it.
	first := c.ranks[0]
	likeFirst := func(r *Rank) bool { return r == first || alike(r, first) || len(r.Frames)+len(first.Frames) == 0 }
	same := where(c.ranks, likeFirst)
	v, f := &Verdict{}, first.fate
	said := q.message(first, c.way)
	v.Message = said.Message
	var what string
	at := location(f.stack, ", ")
	switch c.way {
	case outOfMemory:
		v.Kind, what = KindOOM, "ran out of memory"
		if first.PeakMemory > 0 {
			what += " at " + config.Size(first.PeakMemory).String()
		}
		at += memoryLimit(first.Node, first.Step)
	case faulted, killed:
		v.Kind, v.Signal = KindSignal, signals.Name(f.signal.Number)
		what = describeSignal(f, said.Kind)
	case aborted:
		v.Kind, what = KindMPIAbort, "called MPI_Abort"
		if said.Kind == joblog.Abort {
			what, v.Message = fmt.Sprintf("called MPI_Abort with code %d", said.Code), ""
		}
	case failedInMPI:
		v.Kind, what = KindMPIAbort, "had a fatal MPI error"
	default:
		v.Kind, what = KindExit, fmt.Sprintf("exited with status %d", f.code)
		if said.Kind == joblog.MissingLibrary {
			v.Kind, what, at = KindLaunch, "could not start", ""
			if said.Name != "" && !strings.Contains(v.Message, said.Name) {
				v.Message = said.Name + ": " + v.Message
			}
		} else if c.launch.MPI && !c.launch.Direct && (f.code == 0 || f.unfinalized || c.launch.stranded()) {
			what += " without calling " + mpi.Finalize
		}
	}
	v.Summary = subject(same) + " " + what + at + quoted(v.Message)
	if others := where(c.ranks, func(r *Rank) bool { return !likeFirst(r) }); others != nil {
		v.Summary += "; " + subject(others) + " failed as well"
	}
	detail := v.Message
	if said.Kind == joblog.HeapCheck {
		detail = "heap" // which check notices the damage varies from run to run
	}
	return v.blame(c.launch, c.ranks, detail)
}

// quoted ends a summary with what the program said, if anything.
func quoted(message string) string {
	if message == "" {
		return ""
	}
	return ": " + strings.TrimRight(fmt.Sprintf("%.300s", message), ". \n")
}

func describeSignal(f fate, said joblog.Kind) string {
	name := signals.Name(f.signal.Number)
	died := "died of " + name
	if f.way == killed {
		return "was killed by " + name
	} else if f.signal.Address != nil {
		died += fmt.Sprintf(" at address %#x", *f.signal.Address)
	}
	switch said {
	case joblog.Assertion:
		return "failed an assertion and " + died
	case joblog.HeapCheck:
		return "failed a heap check and " + died
	case joblog.Exception:
		return "did not catch an exception and " + died
	}
	return died
}

// speakers are the functions through which each kind of message reaches abort.
var speakers = []struct {
	kind      joblog.Kind
	functions []string
}{
	{joblog.Assertion, []string{"__assert_fail", "__assert_fail_base"}},
	{joblog.Exception, []string{"std::terminate", "__cxa_throw", "__cxa_rethrow"}},
	{joblog.HeapCheck, []string{"malloc_printerr", "free", "cfree", "malloc", "calloc", "realloc", "__stack_chk_fail", "__fortify_fail"}},
}

// message returns what the rank printed as it died. Such lines seldom name a
// rank, so they are matched to it by the way it ended.
func (q *inquiry) message(r *Rank, w way) joblog.Event {
	var kinds []joblog.Kind
	switch {
	case w == faulted && r.fate.signal.Number == signals.ABRT:
		kinds = []joblog.Kind{joblog.Assertion, joblog.Exception, joblog.HeapCheck, joblog.RuntimeError}
		for _, s := range slices.Backward(speakers) {
			if r.fate.stack.Calls(s.functions...) {
				kinds = []joblog.Kind{s.kind}
			}
		}
	case w == faulted:
		kinds = []joblog.Kind{joblog.Assertion}
	case w == aborted:
		kinds = []joblog.Kind{joblog.Assertion, joblog.Abort}
	case w == failedInMPI:
		kinds = []joblog.Kind{joblog.Assertion, joblog.MPIError}
	case w == exited && r.fate.code == 127:
		kinds = []joblog.Kind{joblog.MissingLibrary}
	case w == exited:
		kinds = []joblog.Kind{joblog.RuntimeError, joblog.PythonTraceback}
	}
	if r.Process.Message != "" && len(kinds) == 1 && w == faulted {
		own := new(joblog.Log)
		if _ = own.Scan(strings.NewReader(r.Process.Message)); len(own.Events) > 0 {
			return own.Events[0]
		}
	}
	for _, kind := range kinds {
		for _, e := range q.log.Events {
			if e.Kind == kind && !e.Victim && (e.Rank < 0 || e.Rank == r.Rank) && (e.PID <= 0 || e.PID == r.PID) {
				return e
			}
		}
	}
	return joblog.Event{Message: r.Process.Message}
}
