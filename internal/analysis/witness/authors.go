package witness

import (
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/internal/analysis/backtrace"
	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/lists"
)

// authors tells which process wrote an error of the output.
type authors struct {
	errors  []*joblog.Event
	texts   []string // of errors, as squeeze makes them
	anyLost bool
	known   map[*launch.Rank]*joblog.Event
	job     *launch.Job
	written map[string]bool // the messages whose authors are known, once asked for
}

func newAuthors(job *launch.Job, output *joblog.Log) *authors {
	a := &authors{known: map[*launch.Rank]*joblog.Event{}, job: job}
	for i := range output.Events {
		e := &output.Events[i]
		// A message of several lines was joined with spaces, and a long one cut short.
		if a.anyLost = a.anyLost || e.Lost; (e.Kind == joblog.PythonTraceback || e.Kind == joblog.RuntimeError) && e.Message != "" {
			a.errors, a.texts = append(a.errors, e), append(a.texts, squeeze(strings.TrimSuffix(e.Message, "...")))
		}
	}
	return a
}

// errorOf returns the last error that a rank is known to have written itself, or nil.
func (a *authors) errorOf(r *launch.Rank) *joblog.Event {
	own, asked := a.known[r]
	if asked || r.Errors == "" {
		return own
	}
	written, at := squeeze(r.Errors), -1
	for i, e := range a.errors {
		if !fitsLabels(e, r) {
			continue
		} else if found := strings.LastIndex(written, a.texts[i]); found > at {
			own, at = e, found
		}
	}
	a.known[r] = own
	return own
}

// isAnothers reports whether some process is known to have written an error, and r is not.
func (a *authors) isAnothers(e *joblog.Event, r *launch.Rank) bool {
	if a.written == nil {
		a.written = map[string]bool{}
		for _, l := range a.job.Launches {
			for _, other := range l.Ranks {
				if own := a.errorOf(other); own != nil {
					a.written[own.Message] = true
				}
			}
		}
	}
	own := a.errorOf(r)
	return a.written[e.Message] && (own == nil || own.Message != e.Message)
}

// beforeQuitting returns the reason that a Python program gave for calling sys.exit. Any exception that
// it printed had been caught, so that counts only if it said nothing afterwards.
func (a *authors) beforeQuitting(r *launch.Rank) joblog.Event {
	switch own := a.errorOf(r); {
	case own == nil:
		return joblog.Event{}
	case own.Kind != joblog.PythonTraceback || endsWith(r, own):
		return *own
	default:
		return joblog.Event{Message: joblog.LastSaid(r.Errors), Cause: own.Message}
	}
}

// endsWith reports whether a message is the last that a rank wrote to its standard error.
func endsWith(r *launch.Rank, e *joblog.Event) bool {
	last := squeeze(joblog.LastSaid(r.Errors))
	return last != "" && (strings.Contains(last, squeeze(strings.TrimSuffix(e.Message, "..."))) || strings.Contains(squeeze(e.Message), last))
}

func squeeze(text string) string { return strings.Join(strings.Fields(text), " ") }

// byError splits ranks that exited alike by the error that each wrote. MPI's ranks are told apart by their stacks.
func (a *authors) byError(ranks []*launch.Rank) [][]*launch.Rank {
	if ranks[0].How != launch.Exited || ranks[0].Launch.MPI {
		return [][]*launch.Rank{ranks}
	}
	groups := lists.GroupBy(ranks, func(r *launch.Rank) string {
		switch e := a.errorOf(r); {
		case e == nil || r.Quit && !endsWith(r, e):
			return ""
		case e.Lost:
			return "lost"
		default:
			return e.Name + " " + joblog.Shape(e.Message)
		}
	})
	// A rank whose words were not seen is not blamed for another's.
	known := lists.Where(groups, func(same []*launch.Rank) bool { return a.errorOf(same[0]) != nil })
	if slices.ContainsFunc(known, func(same []*launch.Rank) bool { return !a.errorOf(same[0]).Lost }) {
		return known
	}
	return groups
}

// narrowWorkers keeps the workers that only lost a peer out of a fact, where nobody saw what each wrote.
// Times cannot tell: the one that raised closes its connections long before its process ends.
func (a *authors) narrowWorkers(f *Fact) {
	r := f.Origins[0]
	if !r.Launch.Workers || f.Type != Exit || a.errorOf(r) != nil || r.Quit || !a.anyLost {
		return
	}
	if named := lists.Where(r.Launch.Ranks, func(r *launch.Rank) bool { return r.Rank == f.Said.Rank }); named != nil && f.Said.Kind != "" {
		f.Origins, f.Ranks, f.Hosts = named, launch.Numbers(named), launch.Hosts(named)
	} else {
		f.Name, f.Ranks, f.Hosts, f.Origins = "one of the ranks", nil, nil, nil
	}
}

// markRaised counts a worker as having exited if its launcher killed it on its way out
// after an exception, or after a sys.exit that left its peers alone. The worker that raised first is often not the first to end.
func (a *authors) markRaised(job *launch.Job) {
	for _, l := range job.Launches {
		for _, r := range l.Ranks {
			if !l.Workers || r.How != launch.Killed || r.Stack.RunsPython() {
				continue
			}
			if e := a.errorOf(r); e != nil && isFatalTraceback(e) && e.Signal == 0 && !r.Quit || r.Quit && a.anyLost {
				r.How, r.Code, r.Stack = launch.Exited, 1, backtrace.Exited
			}
		}
	}
}
