package triage

import (
	"slices"
	"strconv"
	"strings"

	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
)

// symptoms tell of a failure by its kind, without saying whose it was.
var symptoms = map[string]string{
	KindSignal:   "a process died of",
	KindMPIAbort: "a rank aborted",
	KindExit:     "a process exited early or with an error",
	KindOOM:      "a process ran out of memory",
	KindLaunch:   "a process could not start",
}

// provisional returns what can be said of a verdict while a part is late.
func (q *inquiry) provisional(v Verdict) Verdict {
	blamesNobody := !v.Hang && len(v.Origins)+len(v.Ranks)+len(v.Hosts) == 0 && v.Kind != KindNone
	if blamesNobody || v.Kind == KindNodeFailure || q.stands(&v) {
		v.Provisional = true
		return v
	}
	open := &Verdict{Kind: v.Kind, Ending: v.Ending, Message: v.Message, Provisional: true}
	switch symptom := symptoms[v.Kind]; {
	case symptom != "":
		open.Kind = KindUnknown
		open.Summary = strings.TrimSpace(symptom+" "+v.Signal) + ", but what failed first is not known yet" + quoted(v.Message)
	case v.Kind == KindNone:
		open.Summary = q.notice.summary
	case q.notice.kind != "":
		open.Summary = strings.TrimSuffix(q.notice.summary, ",") + "; whether a rank had failed before that is not known yet"
	default:
		open.Summary = "the ranks that were seen were killed; whether another had failed before that is not known yet"
	}
	return *open.blame(v.Launch, nil, "provisional")
}

// stands reports whether the origins of a verdict remain so, whatever a late part holds.
func (q *inquiry) stands(v *Verdict) bool {
	if v.Hang || len(v.Origins) == 0 {
		return false
	}
	if q.scriptRanAlone() {
		return true
	}
	// Within a launch, only a kill for memory comes before a fault in the program's own code.
	f := v.Origins[0].fate
	own := f.way == outOfMemory || f.way == faulted && !f.stack.InMPI() && !q.memoryRanOut()
	return own && !q.hasRival(v.Launch)
}

// scriptRanAlone reports whether the script started nothing on another node.
func (q *inquiry) scriptRanAlone() bool {
	return q.hasScript() && len(q.launchers) == 0 && q.notice.kind == "" &&
		!slices.ContainsFunc(q.launches, func(l *Launch) bool { return !l.Direct }) &&
		!slices.ContainsFunc(q.nodes, func(n *Node) bool { return n.Job.StepStatus != 0 })
}

// memoryRanOut reports whether Slurm has seen a kill for memory, on whichever node.
func (q *inquiry) memoryRanOut() bool {
	return slices.ContainsFunc(q.log.Events, func(e joblog.Event) bool { return e.Kind == joblog.OutOfMemory }) ||
		slices.ContainsFunc(q.nodes, func(n *Node) bool {
			return n.Job.Status == slurm.OutOfMemoryStatus || n.Job.StepStatus == slurm.OutOfMemoryStatus
		})
}

// hasRival reports whether a failure in another launch, which a late part may hold,
// would be judged ahead of this one's. Earlier launches go first, and MPI before the rest.
func (q *inquiry) hasRival(l *Launch) bool {
	at := slices.Index(q.launches, l)
	for i, other := range q.launches {
		if i != at && q.partial(other) && (i < at || other.MPI && (!l.MPI || l.Direct)) {
			return true
		}
	}
	// Slurm numbers steps from 0, so a number that is lacking ran elsewhere.
	own, err := strconv.Atoi(l.Ranks[0].Step)
	if err != nil || l.Ranks[0].Node.Job.Nodes == "" { // "run" sees no step but its own
		return false
	}
	earlier := map[int]bool{}
	for _, n := range q.nodes {
		for _, s := range n.Steps {
			if number, err := strconv.Atoi(s.ID); err == nil && number < own {
				earlier[number] = true
			}
		}
	}
	return len(earlier) < own
}

// Awaited says whose part a provisional verdict lacks, as a clause.
func (r *Report) Awaited() string {
	switch nodes := r.Job.MissingNodes; len(nodes) {
	case 0:
		return "some of the job's ranks have not reported"
	case 1:
		return nodes[0] + " has not reported"
	default:
		return FewOf(nodes) + " have not reported"
	}
}

// Undecided reports whether it is for a late part to tell which rank failed first.
func (v Verdict) Undecided() bool { return v.Provisional && len(v.Origins) == 0 }
