package triage

import (
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/base/signals"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
)

// awaitsPart reports whether a part that is not here is due. A node on which nothing
// went wrong never reports, so it takes a sign that the failure reached beyond the
// parts at hand.
func (q *inquiry) awaitsPart(r *Report) bool {
	v, missing := r.Verdict, r.Job.MissingNodes
	if len(missing) == 0 && isComponent(r) {
		return false
	} else if len(missing) == 0 && !q.stepExceedsParts() {
		return q.ranksReportApart() && slices.ContainsFunc(q.launches, func(l *Launch) bool { return q.partial(l) && l.brokenMPI() })
	}
	endedFromOutside := q.notice.kind != ""
	return q.slurmToldAllNodes() ||
		v.Kind == KindUnknown ||
		endedFromOutside && (v.Kind == KindNodeFailure || v.Kind == KindNone || !q.hasScript()) ||
		slices.ContainsFunc(q.launches, func(l *Launch) bool { return q.partial(l) && (l.brokenMPI() || endedFromOutside && l.cut()) }) ||
		q.outputBlames(missing)
}

// isComponent reports whether the reader asked for one component of a heterogeneous
// job, as a list does. The ranks of the others are then absent, and not late.
func isComponent(r *Report) bool {
	name, isID := slurm.ParseJobName(r.Evidence.Name)
	return strings.Contains(r.Job.Alias, "+") && (r.Evidence.Name == "" || isID && name.Separator != "")
}

// slurmToldAllNodes reports whether the job has a status for which every epilog captures.
func (q *inquiry) slurmToldAllNodes() bool {
	return slices.ContainsFunc(q.nodes, func(n *Node) bool {
		return n.Job.Status != 0 || signals.IsFault(n.Job.StepStatus.Signal()) || n.Job.StepStatus == slurm.OutOfMemoryStatus
	})
}

// stepExceedsParts reveals a missing node that no part names: a node that Slurm
// takes out of a job is told only its own name.
func (q *inquiry) stepExceedsParts() bool {
	return slices.ContainsFunc(q.nodes, func(n *Node) bool {
		return n.Job.Nodes != "" && slices.ContainsFunc(n.Steps, func(s archive.Step) bool { return s.NodeCount > len(q.nodes) })
	})
}

// ranksReportApart reports whether ranks may have parts that no list of nodes accounts
// for: those of another component of a heterogeneous job, or each under its own "run".
func (q *inquiry) ranksReportApart() bool {
	job := q.nodes[0].Job
	return strings.Contains(job.Alias, "+") || job.Nodes == "" && len(q.launchers) == 0
}

// hasScript reports whether the node that ran the batch script has a part.
func (q *inquiry) hasScript() bool {
	return slices.ContainsFunc(q.nodes, func(n *Node) bool {
		return slices.ContainsFunc(n.Steps, func(s archive.Step) bool { return s.ID == slurm.BatchStep })
	})
}

// partial reports whether a launch has ranks that no part holds.
func (q *inquiry) partial(l *Launch) bool {
	first := l.Ranks[0]
	switch {
	case l.Direct:
		return false
	case first.Process.Rank != nil && first.Process.Rank.Size > 0:
		return first.Process.Rank.Size > len(l.Ranks)
	}
	// Without the size of the world, only a step can show that all its nodes are here.
	return !slices.ContainsFunc(first.Node.Steps, func(s archive.Step) bool {
		return s.ID == first.Step && isNumbered(s.ID) && s.NodeCount <= len(Hosts(l.Ranks))
	})
}

// brokenMPI reports whether a rank missed MPI_Finalize, which no other rank then gets through.
func (l *Launch) brokenMPI() bool {
	return l.MPI && (l.cut() || slices.ContainsFunc(l.Ranks, func(r *Rank) bool { return r.fate.unfinalized }))
}

// outputBlames reports whether the output tells of something that one of these nodes captures.
func (q *inquiry) outputBlames(nodes []string) bool {
	return slices.ContainsFunc(q.log.Events, func(e joblog.Event) bool {
		if e.Kind != joblog.OutOfMemory && e.Kind != joblog.Abort && !signals.IsFault(e.Signal) {
			return false
		}
		hosts, _ := slurm.ExpandHosts(e.Host) // what is no host list names no host
		return slices.ContainsFunc(hosts, func(host string) bool { return slices.Contains(nodes, host) })
	})
}
