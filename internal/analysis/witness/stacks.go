package witness

import (
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/backtrace"
	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/base/signals"
	"github.com/jobcrash/jobcrash/internal/hpc/shell"
)

// types give the type of a fact by how its ranks ended.
var types = map[launch.How]Type{
	launch.Faulted: Fault, launch.Killed: Killed, launch.Aborted: Abort, launch.FailedInMPI: MPIError, launch.Exited: Exit, launch.OutOfMemory: OutOfMemory,
}

// askStacks returns, launch by launch, how each began to fail and how else its
// ranks ended badly. Then come the launchers that crashed.
func askStacks(job *launch.Job, output *joblog.Log, ended time.Time, printed Facts, script *Fact) (facts Facts) {
	authors := newAuthors(job, output)
	authors.markRaised(job)
	addTracebacks(job, output, authors)
	dropExitFrames(job)
	commands := newCommands(job, output, script)
	commands.markHarmless(printed, !ended.IsZero())
	quotes := newQuotes(job, output, authors, lists.Find(printed, isPrinted))
	for _, l := range job.Launches {
		own, mismatch := Facts{}, findMismatch(l, output)
		if mismatch != nil {
			own = append(own, &Fact{Type: WrongLauncher, Name: path.Base(l.Ranks[0].Program)})
		}
		if c := findCause(l, output, ended); c != nil {
			own = append(own, describe(c.how, c.ranks, quotes))
			own[len(own)-1].First = true
		}
		for _, ranks := range badEnds(l, authors) {
			f := describe(ranks[0].How, ranks, quotes)
			commands.judge(f)
			authors.narrowWorkers(f)
			own = append(own, f)
		}
		if l.Unfinished() {
			own = append(own, unfinished(l, output))
		}
		for _, f := range own {
			f.Launch, f.Mismatch = l, mismatch
		}
		facts = append(facts, own...)
	}
	quotes.markPrinted(facts)
	facts = append(facts, commands.launchers()...)
	commands.locateScript()
	commands.quoteLastWords()
	for _, l := range job.Launchers {
		if l.How == launch.Faulted {
			facts = append(facts, &Fact{Type: Fault, Name: "the " + l.Role + " " + l.Path, Hosts: []string{l.Host}, Signal: l.Signal.Number, Stack: l.Stack})
		}
	}
	return facts
}

// describe makes a fact of ranks that ended in one way. Its details are those of the first.
func describe(how launch.How, ranks []*launch.Rank, quotes *quotes) *Fact {
	f := &Fact{Type: types[how], Origins: ranks, Ranks: launch.Numbers(ranks), Hosts: launch.Hosts(ranks)}
	if len(ranks) == 0 {
		return f
	}
	r, l := ranks[0], ranks[0].Launch
	f.Stack, f.Said = r.Stack, quotes.of(r, how)
	if f.Said.ReportsAChild() {
		f.Said.Cause = quotes.ofChild(r, &f.Said)
	}
	if slices.ContainsFunc(quotes.events, func(e joblog.Event) bool { return e.Line == f.Said.Line && e.Text == f.Said.Text }) { // and not from a core
		f.Evidence = []joblog.Event{f.Said}
	}
	if place := printedStack(&f.Said, f.Said.Place()); place.Raised || r.Stack.Culprit() < 0 && r.Stack.Call == "" && place.Culprit() >= 0 {
		f.Stack = place // by its end, the process had left that place
		if len(ranks) == 1 && r.Stack == backtrace.Exited && !f.Said.Lost {
			r.Stack = place
		}
	}
	switch how {
	case launch.OutOfMemory:
		if s := r.Node.StepByID(r.Step); s != nil {
			f.MemoryLimit = s.MemoryLimit
		}
	case launch.Faulted, launch.Killed:
		f.Signal, f.Own = r.Signal.Number, how == launch.Faulted && !r.Stack.InMPI()
		if f.Reason = signals.Reason(r.Signal.Number, r.Signal.Code); how == launch.Faulted && r.Signal.Address != nil {
			f.Address = fmt.Sprintf("%#x", *r.Signal.Address)
		}
	case launch.Aborted:
		if f.Said.Kind == joblog.MPIError { // a stripped library's own abort looks like the program's
			f.Type = MPIError
		}
	case launch.Exited:
		f.Status, f.Unfinalized = r.Code, l.MPI && !l.Direct && (r.Code == 0 || r.Unfinalized || stranded(l))
		if f.Said.Kind == joblog.MissingLibrary {
			f.Type = NoStart
		}
	}
	return f
}

// badEnds groups the ranks that were killed or exited with an error by their status, and then by that error.
// A shell's own status only repeats that of a command.
func badEnds(l *launch.Launch, a *authors) (groups [][]*launch.Rank) {
	bad := lists.Where(l.Ranks, func(r *launch.Rank) bool {
		return (r.How == launch.Killed || r.How == launch.Exited && r.Code != 0) && (!l.Direct || !shell.Is(r.Program))
	})
	byStatus := lists.GroupBy(bad, func(r *launch.Rank) int {
		if r.How == launch.Killed {
			return -r.Signal.Number
		}
		return r.Code
	})
	for _, alike := range byStatus {
		groups = append(groups, a.byError(alike)...)
	}
	return groups
}

// gaveStatus reports whether the script's status is the one that a rank's end gives a shell.
func gaveStatus(r *launch.Rank, script *Fact) bool {
	if r.How == launch.Exited {
		return r.Code == script.Status
	}
	return 128+r.Signal.Number == script.Status || r.Signal.Number == script.Signal && r.Step == archive.CommandStep
}

// unfinished is the fact that some of a launch's ranks did not get to finish.
func unfinished(l *launch.Launch, output *joblog.Log) *Fact {
	// A step's notice also follows the failure of a task, so all must be accounted for.
	first := l.Ranks[0]
	allKilled := first.Size == len(l.Ranks) &&
		!slices.ContainsFunc(l.Ranks, func(r *launch.Rank) bool { return len(r.Stack.Frames) == 0 || r.How != launch.Killed })
	if allKilled && slices.ContainsFunc(output.Events, func(e joblog.Event) bool { return e.Kind == joblog.Cancelled && e.Step == first.Step }) {
		return &Fact{Type: StepCancelled, Name: "step " + first.Step}
	}
	return &Fact{Type: Unfinished}
}
