package witness

import (
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/internal/analysis/backtrace"
	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/lists"
)

// ownError returns the last error of the output that a rank is known to have written itself, or nil.
func ownError(r *launch.Rank, events []joblog.Event) *joblog.Event {
	if r.Process.Errors == "" {
		return nil
	}
	// A message of several lines was joined with spaces, and a long one cut short.
	written, at := squeeze(r.Process.Errors), -1
	var own *joblog.Event
	for i := range events {
		e := &events[i]
		if e.Kind != joblog.PythonTraceback && e.Kind != joblog.RuntimeError || e.Message == "" || !fitsLabels(e, r) {
			continue
		}
		if found := strings.LastIndex(written, squeeze(strings.TrimSuffix(e.Message, "..."))); found > at {
			own, at = e, found
		}
	}
	return own
}

func squeeze(text string) string { return strings.Join(strings.Fields(text), " ") }

// byError splits ranks that exited alike by the error that each wrote. MPI's ranks are told apart by their stacks.
func byError(ranks []*launch.Rank, events []joblog.Event) [][]*launch.Rank {
	if ranks[0].How != launch.Exited || ranks[0].Launch.MPI {
		return [][]*launch.Rank{ranks}
	}
	groups := lists.GroupBy(ranks, func(r *launch.Rank) string {
		switch e := ownError(r, events); {
		case e == nil:
			return ""
		case e.Lost:
			return "lost"
		default:
			return e.Name + " " + joblog.Shape(e.Message)
		}
	})
	// A rank whose words were not seen is not blamed for another's.
	known := lists.Where(groups, func(same []*launch.Rank) bool { return ownError(same[0], events) != nil })
	if slices.ContainsFunc(known, func(same []*launch.Rank) bool { return !ownError(same[0], events).Lost }) {
		return known
	}
	return groups
}

// narrowWorkers keeps the workers that only lost a peer out of a fact, where nobody saw what each wrote.
// Times cannot tell: the one that raised closes its connections long before its process ends.
func narrowWorkers(f *Fact, events []joblog.Event) {
	r := f.Origins[0]
	if !r.Launch.Workers || f.Type != Exit || ownError(r, events) != nil ||
		!slices.ContainsFunc(events, func(e joblog.Event) bool { return e.Lost }) {
		return
	}
	if named := lists.Where(r.Launch.Ranks, func(r *launch.Rank) bool { return r.Rank == f.Said.Rank }); named != nil && f.Said.Kind != "" {
		f.Origins, f.Ranks, f.Hosts = named, launch.Numbers(named), launch.Hosts(named)
	} else {
		f.Name, f.Ranks, f.Hosts, f.Origins = "one of the ranks", nil, nil, nil
	}
}

// markRaised counts a worker as having exited if its launcher killed it on its way out
// after an exception. The worker that raised first is often not the first to end.
func markRaised(job *launch.Job, events []joblog.Event) {
	for _, l := range job.Launches {
		for _, r := range l.Ranks {
			if !l.Workers || r.How != launch.Killed || r.Stack.RunsPython() {
				continue
			}
			if e := ownError(r, events); e != nil && isFatalTraceback(e) && e.Signal == 0 {
				r.How, r.Code, r.Stack, r.Frames = launch.Exited, 1, backtrace.Exited, backtrace.Exited.Frames
			}
		}
	}
}
