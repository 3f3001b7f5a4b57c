package report

import (
	"slices"

	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/analysis/backtrace"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/lists"
)

// layout says which panels have something to tell of a job, and what they call its processes.
type layout struct {
	Tree, Map, Detail bool
	// OutputFirst means that the output tells more than the stacks do.
	OutputFirst bool
	// Count is how many ranks were recorded, and Total includes those that were not.
	Count, Total int
	Numbered     bool
	Plural       string
}

func layoutOf(r *analysis.Report, outputs []output) layout {
	ranks, v := subject(r), r.Verdict
	processes := len(ranks) + len(launchersOf(r))
	l := layout{
		Count: len(ranks), Total: len(ranks) + len(v.Absent), Plural: plural(r.Noun()),
		Detail: processes > 0, Map: processes > 1 || len(r.Job.MissingNodes) > 0,
		Numbered: len(ranks) > 1 && slices.ContainsFunc(ranks, func(k *launch.Rank) bool { return k.Rank >= 0 && !k.Launch.Direct }),
	}
	l.Tree = needsTree(ranks)
	quoted := len(outputs) > 0 && outputs[0].Marked
	l.OutputFirst = !v.Hang && (quoted && !usesMPI(r) || !l.Tree || v.Launch == nil)
	return l
}

// needsTree reports whether a tree would tell more than the chosen process's threads. That
// of one process does only if it picks the program's own calls out from among others.
func needsTree(ranks []*launch.Rank) bool {
	if len(ranks) != 1 {
		return slices.ContainsFunc(ranks, func(k *launch.Rank) bool { return len(k.Stack.Frames) > 0 })
	}
	k := ranks[0]
	own := lists.Where(k.Stack.Frames, func(f backtrace.Frame) bool { return f.Layer == backtrace.Application && f.Function != "" })
	return len(own) > 0 && len(own) < len(k.Stack.Frames) || len(k.Threads()) > 1
}

// launchersOf leaves out the launchers of a job of one process, unless one of them crashed.
func launchersOf(r *analysis.Report) []*launch.Launcher {
	if len(subject(r)) == 1 && len(r.Verdict.Absent) == 0 &&
		!slices.ContainsFunc(r.Launchers, func(l *launch.Launcher) bool { return l.How >= launch.Faulted }) {
		return nil
	}
	return r.Launchers
}
