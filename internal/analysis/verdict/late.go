package verdict

import (
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/analysis/witness"
	"github.com/jobcrash/jobcrash/internal/base/kinds"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/base/signals"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
)

// partialJob is a job of which some parts may be late.
type partialJob struct {
	*launch.Job
	facts  witness.Facts
	ending *witness.Fact // or nil
}

// Qualify returns the verdict as it is, or what can be said of it while a part is late.
// missing are the job's nodes that have no part.
func (v Verdict) Qualify(job *launch.Job, facts witness.Facts, missing []string) Verdict {
	if j := (&partialJob{job, facts, lists.Find(facts, ending)}); j.awaitsPart(v, missing) {
		return j.provisional(v)
	}
	return v
}

// awaitsPart reports whether a part that is not here is due. A node on which nothing
// went wrong never reports, so it takes a sign that the failure reached beyond the
// parts at hand.
func (j *partialJob) awaitsPart(v Verdict, missing []string) bool {
	if len(missing) == 0 && !j.stepExceedsParts() {
		return j.ranksReportApart() && slices.ContainsFunc(j.Launches, func(l *launch.Launch) bool { return j.partial(l) && brokenMPI(l) })
	}
	// While a job runs, a node stores a part only if something is wrong there.
	if l := v.Launch; v.Running && l != nil && (v.Kind != kinds.None || !l.Direct) {
		return j.partial(l) && (l.MPI || l.Workers || v.Kind == kinds.None)
	}
	endedFromOutside := j.ending != nil
	return j.slurmToldAllNodes() ||
		v.Kind == kinds.Unknown ||
		v.Fact.FailedStep && v.Launch == nil && j.Nodes[0].Job.StepStatus != 0 ||
		endedFromOutside && (v.Kind == kinds.NodeFailure || v.Kind == kinds.None || !j.HasScript()) ||
		slices.ContainsFunc(j.Launches, func(l *launch.Launch) bool {
			return j.partial(l) && (brokenMPI(l) || endedFromOutside && l.Unfinished())
		}) ||
		j.outputBlames(missing)
}

// slurmToldAllNodes reports whether the job has a status for which every epilog captures.
func (j *partialJob) slurmToldAllNodes() bool {
	return slices.ContainsFunc(j.Nodes, func(n *launch.Node) bool {
		return n.Job.Status != 0 || signals.IsFault(n.Job.StepStatus.Signal()) || n.Job.StepStatus == slurm.OutOfMemoryStatus
	})
}

// stepExceedsParts reveals a missing node that no part names: a node that Slurm
// takes out of a job is told only its own name.
func (j *partialJob) stepExceedsParts() bool {
	return slices.ContainsFunc(j.Nodes, func(n *launch.Node) bool {
		return n.Job.Nodes != "" && slices.ContainsFunc(n.Steps, func(s archive.Step) bool { return s.NodeCount > len(j.Nodes) })
	})
}

// ranksReportApart reports whether ranks may have parts that no list of nodes accounts
// for: those of another component of a heterogeneous job, or each under its own "run".
func (j *partialJob) ranksReportApart() bool {
	job := j.Nodes[0].Job
	return strings.Contains(job.Alias, "+") || job.Nodes == "" && len(j.Launchers) == 0
}

// partial reports whether a launch has ranks that no part holds.
func (j *partialJob) partial(l *launch.Launch) bool {
	first := l.Ranks[0]
	switch {
	case l.Direct:
		return false
	case first.Size > 0:
		return first.Size > len(l.Ranks)
	}
	// Without the size of the world, only a step can show that all its nodes are here.
	return !slices.ContainsFunc(first.Node.Steps, func(s archive.Step) bool {
		return s.ID == first.Step && launch.IsNumbered(s.ID) && s.NodeCount <= len(launch.Hosts(l.Ranks))
	})
}

// brokenMPI reports whether a rank missed MPI_Finalize, which no other rank then gets through.
func brokenMPI(l *launch.Launch) bool {
	return l.MPI && (l.Unfinished() || slices.ContainsFunc(l.Ranks, func(r *launch.Rank) bool { return r.Unfinalized }))
}

// outputBlames reports whether the output tells of something that one of these nodes captures.
func (j *partialJob) outputBlames(nodes []string) bool {
	return slices.ContainsFunc(j.facts, func(f *witness.Fact) bool {
		if e := &f.Said; f.Witness != witness.Output || e.Kind != joblog.OutOfMemory && e.Kind != joblog.Abort && !signals.IsFault(e.Signal) {
			return false
		}
		return slices.ContainsFunc(joblog.Hosts(f.Evidence), func(host string) bool { return slices.Contains(nodes, host) })
	})
}
