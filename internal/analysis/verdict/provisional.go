package verdict

import (
	"slices"
	"strconv"
	"strings"

	"github.com/jobcrash/jobcrash/internal/analysis/backtrace"
	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/analysis/waitgraph"
	"github.com/jobcrash/jobcrash/internal/analysis/witness"
	"github.com/jobcrash/jobcrash/internal/base/kinds"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
)

// anonymous tell of a failure by its kind, without saying whose it was.
var anonymous = map[string]string{
	kinds.Signal:   "a process died of",
	kinds.MPIAbort: "a rank aborted",
	kinds.Exit:     "a process exited early or with an error",
	kinds.OOM:      "a process ran out of memory",
	kinds.Launch:   "a process could not start",
}

// provisional returns what can be said of a verdict while a part is late.
func (j *partialJob) provisional(v Verdict) Verdict {
	blamesNobody := !v.Hang && len(v.Origins)+len(v.Ranks)+len(v.Hosts) == 0 && v.Kind != kinds.None
	if blamesNobody || v.Kind == kinds.NodeFailure || j.stands(&v) || staysStuck(v) {
		v.Provisional = true
		return v
	}
	open := Verdict{Kind: v.Kind, Message: v.Message, Rule: v.Rule, Fact: v.Fact, Provisional: true, Running: v.Running}
	noun := launch.NounProcess
	if v.Launch != nil {
		noun = v.Launch.Noun
	}
	switch symptom := anonymous[v.Kind]; {
	case symptom != "":
		open.Kind = kinds.Unknown
		open.Summary = strings.TrimSpace(symptom+" "+v.Signal) + ", but what failed first is not known yet" + quoted(v.Message)
	case v.Kind == kinds.None:
		open.Summary = sentence(v.Fact)
	case j.ending != nil:
		open.Summary = sentence(j.ending) + "; whether a " + noun + " had failed before that is not known yet"
	default:
		open.Summary = "the ranks that were seen were killed; whether another had failed before that is not known yet"
	}
	// The late part may have the cause, and the waits show whose it is.
	if g := v.Waits; g != nil && g.Shape == waitgraph.Absent {
		open.Waits, open.Hang = g, true
		open.Summary += "; " + describeGraph(g, v.tense())
		// A launcher kills ranks because one has failed, and only one is left that can have. Its node may have seen only an exit with 0.
		if v.Fact.Type == witness.Unfinished && len(v.Absent) == 1 {
			open.Ranks, open.Summary = g.Absent, describeGraph(g, v.tense())+"; it probably ended early, since the others were killed"
		}
	}
	return open.complete(v.Launch, nil, backtrace.None)
}

// staysStuck reports whether the waits decide, whatever a late part holds. Ranks that were killed for
// a failure elsewhere may have been caught in what only looks like a cycle.
func staysStuck(v Verdict) bool {
	return v.Stuck() && (v.Fact.Type != witness.Unfinished || v.Still > 0)
}

// stands reports whether the origins of a verdict remain so, whatever a late part holds.
func (j *partialJob) stands(v *Verdict) bool {
	if v.Hang || len(v.Origins) == 0 {
		return false
	}
	if j.scriptRanAlone() {
		return true
	}
	// Within a launch, only a kill for memory comes before a fault in the program's own code.
	f := v.Origins[0]
	own := f.How == launch.OutOfMemory || f.How == launch.Faulted && !f.Stack.InMPI() && !j.memoryRanOut()
	return own && !j.hasRival(v.Launch)
}

// scriptRanAlone reports whether the script started nothing on another node.
func (j *partialJob) scriptRanAlone() bool {
	return j.HasScript() && len(j.Launchers) == 0 && j.ending == nil &&
		!slices.ContainsFunc(j.Launches, func(l *launch.Launch) bool { return !l.Direct }) &&
		!slices.ContainsFunc(j.Nodes, func(n *launch.Node) bool { return n.Job.StepStatus != 0 })
}

// memoryRanOut reports whether Slurm has seen a kill for memory, on whichever node.
func (j *partialJob) memoryRanOut() bool {
	return slices.ContainsFunc(j.facts, func(f *witness.Fact) bool { return f.Witness == witness.Output && f.Said.Kind == joblog.OutOfMemory }) ||
		slices.ContainsFunc(j.Nodes, func(n *launch.Node) bool {
			return n.Job.Status == slurm.OutOfMemoryStatus || n.Job.StepStatus == slurm.OutOfMemoryStatus
		})
}

// hasRival reports whether a failure in another launch, which a late part may hold,
// would be judged ahead of this one's. Earlier launches go first, and MPI before the rest.
func (j *partialJob) hasRival(l *launch.Launch) bool {
	at := slices.Index(j.Launches, l)
	for i, other := range j.Launches {
		if i != at && j.partial(other) && (i < at || other.MPI && (!l.MPI || l.Direct)) {
			return true
		}
	}
	// Slurm numbers steps from 0, so a number that is lacking ran elsewhere.
	own, err := strconv.Atoi(l.Ranks[0].Step)
	if err != nil || l.Ranks[0].Node.Job.Nodes == "" { // "run" sees no step but its own
		return false
	}
	earlier := map[int]bool{}
	for _, n := range j.Nodes {
		for _, s := range n.Steps {
			if number, err := strconv.Atoi(s.ID); err == nil && number < own {
				earlier[number] = true
			}
		}
	}
	return len(earlier) < own
}
