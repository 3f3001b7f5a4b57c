package verdict

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/analysis/waitgraph"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/base/phrase"
	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
)

// A tense is the present for a job that still runs, and else the past.
type tense bool

// tense returns the one in which to speak of the verdict's ranks.
func (v Verdict) tense() tense { return tense(v.Running) }

// verb takes its forms for one, for many, and then the same in the past.
func (t tense) verb(count int, forms ...string) string {
	if !t {
		forms = forms[2:]
	}
	return forms[min(len(forms)-1, max(0, min(count-1, 1)))]
}

func (t tense) are(count int) string  { return t.verb(count, "is", "are", "was", "were") }
func (t tense) wait(count int) string { return t.verb(count, "waits", "wait", "waited") }
func (t tense) have(count int) string { return t.verb(count, "has", "have", "had") }

// describeGraph says who waits for whom, as a clause.
func describeGraph(g *waitgraph.Graph, t tense) string {
	numbers := causeOf(g)
	cause, count := waitgraph.Name(numbers), len(numbers)
	switch {
	case g.Shape == waitgraph.Cycle && count == 1 && len(g.Waiting) > 0 && !slices.Contains(g.Cause[0].WaitsFor.Ranks, numbers[0]):
		return fmt.Sprintf("%s %s for any of the ranks that %s for it", cause, t.wait(1), t.wait(2))
	case g.Shape == waitgraph.Cycle && count == 1:
		return fmt.Sprintf("%s %s for itself", cause, t.wait(1))
	case g.Shape == waitgraph.Cycle && g.Cycles > 1:
		return fmt.Sprintf("%s %s for each other in %d separate cycles", cause, t.wait(count), g.Cycles)
	case g.Shape == waitgraph.Cycle, g.Shape == waitgraph.Missed:
		return fmt.Sprintf("%s %s for each other", cause, t.wait(count))
	case g.Shape == waitgraph.Collectives:
		return fmt.Sprintf("the ranks %s in different collectives", t.wait(2))
	case len(g.Waiting) == 0:
		return fmt.Sprintf("%s %s%s for what no rank %s about to do", cause, t.wait(count), inCall(g.Cause), t.are(1))
	}
	if len(g.Absent) == 0 {
		cause += " on " + phrase.FewOf(launch.Hosts(g.Cause))
	}
	who := fmt.Sprintf("%d ranks", len(g.Waiting))
	if len(g.Waiting) <= 2 {
		who = waitgraph.Name(launch.Numbers(g.Waiting))
	}
	link := " for "
	if g.Presumed {
		link = ", presumably for "
	}
	return fmt.Sprintf("%s %s%s%s%s, which %s", who, t.wait(len(g.Waiting)), inCall(g.Waiting), link, cause, describeEnd(g, t, count))
}

// describeEnd says what the ranks were doing at which the waits end.
func describeEnd(g *waitgraph.Graph, t tense, count int) string {
	switch g.Shape {
	case waitgraph.Absent:
		return "no node reported"
	case waitgraph.Ended:
		return t.have(count) + " ended"
	}
	first := g.Cause[0]
	doing, where := waitgraph.Activity(first), first.Stack.Location(" ")
	if s := first.Stack; s.Call == "" && s.Culprit() >= 0 && s.Frames[s.Culprit()].Python && !s.Raised {
		where = " in " + s.Frames[s.PythonCaller()].String() // and not in a package's file
	}
	if slices.ContainsFunc(g.Cause, func(r *launch.Rank) bool { return r.Stack != first.Stack && !launch.Alike(r, first) }) {
		where = ""
	}
	switch {
	case g.Shape == waitgraph.Stopped:
		return t.are(count) + " stopped" + where
	case first.Stack.Call != "" && where != "" && !strings.HasPrefix(doing, "polling"):
		return t.are(count) + where
	case first.Stack.Call != "":
		where = ""
	}
	for _, same := range lists.GroupBy(g.Cause, func(r *launch.Rank) any { return r.Stack }) {
		if waitgraph.Activity(same[0]) != doing {
			return t.are(count) + " elsewhere"
		}
	}
	return t.are(count) + " " + doing + where
}

// keptWaiting reports whether ranks waited for one that had failed, and were not just ended by the launcher at once.
func keptWaiting(g *waitgraph.Graph) bool {
	const noticeable = 3 * time.Second
	return len(g.Cause) > 0 && !g.Presumed && slices.ContainsFunc(g.Waiting, func(r *launch.Rank) bool { return r.Time.Sub(g.Cause[0].Time) > noticeable })
}

// causeOf returns the numbers of the ranks that a graph names, sorted.
func causeOf(g *waitgraph.Graph) []int {
	return slices.Sorted(slices.Values(slices.Concat(launch.Numbers(g.Cause), g.Absent)))
}

// inCall names the call that all the ranks are in, after a space, or returns "".
func inCall(ranks []*launch.Rank) string {
	if function := launch.CommonCall(ranks); function != "" {
		return " in " + function
	}
	return ""
}

// Others says that the ranks which the verdict does not name wait for those that it does, or returns "".
// isAll means that this tells all there is to say of them.
func (v Verdict) Others() (sentence string, isAll bool) {
	g := v.Waits
	if g == nil || len(g.Waiting) == 0 || !v.Hang && g.Shape != waitgraph.Ended {
		return "", false
	}
	count, named := len(g.Waiting), len(g.Cause)+len(g.Absent)
	isAll = !slices.ContainsFunc(g.Groups, func(group *waitgraph.Group) bool { return !group.InCause && !group.Waiting })
	who, whom, call := fmt.Sprintf("%d other ranks", count), "them", inCall(g.Waiting)
	switch {
	case isAll && count == 1:
		who = "The other rank"
	case isAll:
		who = fmt.Sprintf("The other %d ranks", count)
	case count == 1:
		who = "One other rank"
	}
	if named == 1 {
		whom = "it"
	}
	if g.Presumed && g.Waiting[0].Stack.Call != mpi.Finalize {
		who += " presumably"
	}
	return fmt.Sprintf("%s %s for %s%s.", who, v.tense().wait(count), whom, call), isAll && call != ""
}
