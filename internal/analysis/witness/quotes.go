package witness

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/base/signals"
	"github.com/jobcrash/jobcrash/internal/hpc/shell"
)

// quotes finds what a process printed as it died. Such lines seldom name a rank,
// so they are matched to it by the way in which it ended.
type quotes struct {
	events  []joblog.Event
	authors *authors
	printed *Fact // the output's first failure, or nil
	// The first and the last launch in which Python ended as it does after an exception.
	firstPython, lastPython *launch.Launch
}

func newQuotes(job *launch.Job, output *joblog.Log, a *authors, printed *Fact) *quotes {
	q := &quotes{events: output.Events, authors: a, printed: printed}
	var raised []*launch.Rank
	for _, l := range job.Launches {
		if r := lists.Find(l.Ranks, mayHaveRaised); r != nil {
			raised = append(raised, r)
		}
	}
	if raised != nil {
		slices.SortStableFunc(raised, func(a, b *launch.Rank) int { return a.Time.Compare(b.Time) })
		q.firstPython, q.lastPython = raised[0].Launch, raised[len(raised)-1].Launch
	}
	return q
}

// abortCallers are the functions through which each kind of message reaches abort.
var abortCallers = []struct {
	kind      joblog.Kind
	functions []string
}{
	{joblog.Assertion, []string{"__assert_fail", "__assert_fail_base"}},
	{joblog.Exception, []string{"std::terminate", "__cxa_throw", "__cxa_rethrow"}},
	{joblog.HeapCheck, []string{"malloc_printerr", "free", "cfree", "malloc", "calloc", "realloc", "__stack_chk_fail", "__fortify_fail"}},
}

// kindsFor returns the kinds of message that a rank may have printed, the most telling first.
func kindsFor(r *launch.Rank, how launch.How) []joblog.Kind {
	switch {
	case how == launch.Faulted && r.Signal.Number == signals.ABRT:
		for _, s := range abortCallers {
			if r.Stack.Calls(s.functions...) {
				return []joblog.Kind{s.kind}
			}
		}
		return []joblog.Kind{joblog.Assertion, joblog.Exception, joblog.HeapCheck, joblog.RuntimeError}
	case how == launch.Faulted:
		return []joblog.Kind{joblog.Assertion}
	case how == launch.Aborted:
		return []joblog.Kind{joblog.Assertion, joblog.PythonTraceback, joblog.RuntimeError, joblog.MPIError, joblog.Abort}
	case how == launch.FailedInMPI:
		return []joblog.Kind{joblog.Assertion, joblog.MPIError}
	case how == launch.Exited && r.Code == LoaderStatus:
		return []joblog.Kind{joblog.MissingLibrary}
	case how == launch.Exited:
		return []joblog.Kind{joblog.RuntimeError, joblog.PythonTraceback, joblog.Launch}
	}
	return nil
}

// LoaderStatus is the exit status with which the dynamic loader gives up.
const LoaderStatus = 127

// of returns the rank's message, or else what its core says that the C library printed.
func (q *quotes) of(r *launch.Rank, how launch.How) joblog.Event {
	kinds := kindsFor(r, how)
	if r.Process().Message != "" && len(kinds) == 1 && how == launch.Faulted {
		own := new(joblog.Log)
		if _ = own.Scan(strings.NewReader(r.Process().Message)); len(own.Events) > 0 {
			return own.Events[0]
		}
	}
	if how == launch.Exited && r.Quit && !r.Launch.MPI && r.Errors != "" {
		return q.authors.beforeQuitting(r)
	}
	if e := q.authors.errorOf(r); e != nil && how == launch.Exited && !r.Launch.MPI && !q.outlived(e, r) && (e.Kind != joblog.PythonTraceback || mayHaveRaised(r) && isFatalTraceback(e)) {
		return *e
	}
	for _, kind := range kinds {
		var found *joblog.Event
		for i := range q.events {
			if e := &q.events[i]; e.Kind == kind && q.fits(e, r, how) && (found == nil || q.prefers(e, found, r.Launch)) {
				found = e
			}
		}
		if found != nil {
			return *found
		}
	}
	// A program may print a traceback and then exit by itself, and an MPI program may embed Python under any name.
	// That is quoted, and not taken for the cause.
	if how == launch.Exited && (r.Launch.MPI || isPython(r)) {
		for _, e := range slices.Backward(q.events) {
			if e.Kind == joblog.PythonTraceback && e.Signal == 0 && !e.Victim && fitsLabels(&e, r) && !q.authors.isAnothers(&e, r) {
				return joblog.Event{Message: e.Message}
			}
		}
	}
	return joblog.Event{Message: r.Process().Message}
}

// ofChild returns the words of the command whose status r reported. The output lacks them if r had captured them.
func (q *quotes) ofChild(r *launch.Rank, report *joblog.Event) string {
	if q.isFirstFailure(report) && q.printed.Said.Cause != "" {
		return q.printed.Said.Cause
	}
	if child := r.Node.LastFailedChild(r.Process()); child != nil && strings.HasSuffix(strings.TrimSuffix(report.Message, "."), fmt.Sprint("exit status ", child.Exit.Status.Code())) {
		return cmp.Or(report.Cause, joblog.LastSaid(child.Errors))
	}
	return report.Cause
}

// fitsLabels reports whether nothing marks e as another process's. srun's label is
// a rank's number only if srun started that rank itself.
func fitsLabels(e *joblog.Event, r *launch.Rank) bool {
	return (e.Rank < 0 || e.Rank == r.Rank) && (e.PID <= 0 || r.HasPID(e.PID)) && (e.Task < 0 || e.Task == r.Rank || !r.IsTask)
}

// fits reports whether r can have printed e as it ended.
func (q *quotes) fits(e *joblog.Event, r *launch.Rank, how launch.How) bool {
	switch {
	case e.Victim, !fitsLabels(e, r), e.Kind == joblog.PythonTraceback && e.Signal != 0, q.outlived(e, r),
		r.Quit && q.authors.isAnothers(e, r):
		return false
	case e.Kind == joblog.Launch:
		return (e.Source == "python" || e.Source == "java") && mayPrint(r, e.Source) // an interpreter that found no program
	case how == launch.Exited && !r.Launch.MPI && !mayPrint(r, e.Source):
		return false
	case e.Kind == joblog.PythonTraceback:
		return q.isFirstFailure(e) && (q.firstPython == nil || r.Launch == q.firstPython) && isPython(r) ||
			isFatalTraceback(e) && (r.Launch == q.firstPython || r.Launch == q.lastPython) && mayHaveRaised(r)
	case (e.Kind == joblog.RuntimeError || e.Kind == joblog.MPIError) && how == launch.Aborted:
		return q.isFirstFailure(e) && q.printed.Type != Exit
	case e.Source == "gfortran" && how == launch.Exited:
		return e.Code&0xff == r.Code
	}
	return true
}

// outlived reports whether a message is one that programs go on after, and r has said more since.
func (q *quotes) outlived(e *joblog.Event, r *launch.Rank) bool {
	return e.Unsure && !q.isFirstFailure(e) && !endsWith(r, e)
}

// runtimes are the programs that print the messages of a source, by the starts of their names.
var runtimes = map[string][]string{
	"r": {"R"}, "julia": {"julia"}, "java": {"java"}, "nextflow": {"java"}, "perl": {"perl"}, "matlab": {"MATLAB", "matlab"}, "make": {"make", "gmake"},
}

// mayPrint keeps one program's error from another that merely failed in the same job.
func mayPrint(r *launch.Rank, source string) bool {
	if source == "python" || source == "argparse" || source == "snakemake" {
		return isPython(r)
	} else if names, known := runtimes[source]; known {
		return slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(path.Base(r.Program), name) })
	}
	return !shell.IsUtility(r.Program)
}

// prefers reports whether a later message is more likely a launch's than an earlier one of its
// kind. Programs print tracebacks and carry on, so the last Python has the last of those.
func (q *quotes) prefers(later, earlier *joblog.Event, l *launch.Launch) bool {
	if later.Kind == joblog.PythonTraceback && l == q.lastPython && (l != q.firstPython || !q.isFirstFailure(earlier)) {
		return true
	}
	return q.isFirstFailure(later)
}

func (q *quotes) isFirstFailure(e *joblog.Event) bool {
	return q.printed != nil && e.Kind == q.printed.Said.Kind && e.Input == q.printed.Said.Input && e.Line == q.printed.Said.Line
}

// markPrinted finds the exit of which the output's first failure tells, if just one fits.
func (q *quotes) markPrinted(facts Facts) {
	fitting := lists.Where(facts, func(f *Fact) bool { return !f.First && q.isFirstFailure(&f.Said) && f.Type == q.printed.Type })
	if len(fitting) == 1 {
		fitting[0].Printed, fitting[0].Evidence = true, q.printed.Evidence
	}
}
