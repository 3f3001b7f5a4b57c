package witness

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/base/signals"
	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
)

// notices is in order of precedence: a job is requeued because of something else.
var notices = []struct {
	event joblog.Kind
	fact  Type
}{
	{joblog.NodeFailure, NodeFailure}, {joblog.Preempted, Preempted}, {joblog.TimeLimit, TimeLimit},
	{joblog.Requeued, Requeued}, {joblog.Cancelled, Cancelled},
}

// ownEndings are those of jobcrash run.
var ownEndings = map[string]Type{archive.EndingTimeout: TimeLimit, archive.EndingInterrupted: Interrupted}

// findEnding returns why the job was ended from outside, or nil, and when, or the zero time.
// Slurm's reason is preferred, since Slurm may be what interrupted jobcrash run.
func findEnding(job *launch.Job, output *joblog.Log) (ending *Fact, at time.Time) {
	ending = slurmNotice(job, output)
	if script := scriptExit(job); script != nil && (script.Status.Signal() == signals.TERM || script.Status.Signal() == signals.KILL) {
		if at = script.Time; ending == nil && !slurm.IsScriptStatus(uint32(job.Nodes[0].Job.Status)) {
			ending = &Fact{Witness: Slurm, Type: Unexplained}
		}
	}
	// A part from while the job ran may stand beside others that were written at its end.
	if len(job.Nodes) > 0 && !slices.ContainsFunc(job.Nodes, func(n *launch.Node) bool { return !ranOn(n) }) {
		latest := slices.MaxFunc(job.Nodes, func(a, b *launch.Node) int { return a.Ending.Time.Compare(b.Ending.Time) })
		// Nothing has ended the job, so no failure is a consequence of that.
		return &Fact{Witness: Slurm, Type: Running, Launch: runningLaunch(job, (*launch.Launch).IsRunning)}, latest.Ending.Time.Add(time.Hour)
	}
	for _, n := range job.Nodes {
		if n.Ending == nil || ranOn(n) {
			continue
		}
		if own, known := ownEndings[n.Ending.Reason]; known && ending == nil {
			ending = &Fact{Witness: Slurm, Type: own}
		}
		if at.IsZero() || n.Ending.Time.Before(at) {
			at = n.Ending.Time
		}
	}
	if ending != nil {
		ending.Launch = runningLaunch(job, (*launch.Launch).Unfinished)
	}
	return ending, at
}

func ranOn(n *launch.Node) bool { return n.Ending != nil && n.Ending.Reason == archive.EndingNone }

// slurmNotice reads the reason from the job's output, the only place where Slurm
// gives it to a node.
func slurmNotice(job *launch.Job, output *joblog.Log) *Fact {
	ours := isOurs(job)
	for _, notice := range notices {
		events := lists.Where(output.Events, func(e joblog.Event) bool {
			return e.Kind == notice.event && (e.EndsJob() || isWholeJob(job, e.Step)) && ours(&e)
		})
		if len(events) == 0 {
			continue
		}
		// The job's notice says more than a step's, and one that names the node more than either.
		said := slices.MaxFunc(events, func(a, b joblog.Event) int { return cmp.Or(len(a.Host)-len(b.Host), len(b.Step)-len(a.Step)) })
		if len(job.Nodes) == 0 { // a node knows which notice is its job's
			said.Later = output.ErrorAfter(&said)
		}
		f := &Fact{Witness: Output, Type: notice.fact, Said: said, Evidence: []joblog.Event{said}}
		if f.Type == TimeLimit && said.Step != "" {
			f.Name = "step " + said.Step
		} else if f.Type == NodeFailure {
			f.Hosts = joblog.Hosts(events)
		}
		return f
	}
	return nil
}

// isWholeJob reports whether a step is all that an interactive srun ran, and none of its
// tasks failed. Slurm's notice for that step is then the only one of a scancel.
func isWholeJob(job *launch.Job, step string) bool {
	failed := func(t archive.Task) bool {
		return t.Exit != nil && (signals.IsFault(t.Exit.Status.Signal()) || t.Exit.Status.Code() != 0 && t.Exit.Status.Code() < 128)
	}
	return step == "0" && len(job.Nodes) > 0 && !slices.ContainsFunc(job.Nodes, func(n *launch.Node) bool {
		s := n.StepByID(step)
		return s == nil || n.StepByID(slurm.BatchStep) != nil || n.Getenv(s.Env, "ENVIRONMENT") == "BATCH" || slices.ContainsFunc(n.Tasks(s), failed)
	})
}

// isOurs tells this attempt's notices from the others in a file that jobs share, or
// that each attempt appends to.
func isOurs(job *launch.Job) func(*joblog.Event) bool {
	const slack = 5 * time.Second
	if len(job.Nodes) == 0 {
		return func(*joblog.Event) bool { return true }
	}
	first, script := job.Nodes[0], scriptExit(job)
	ranItsCourse := script != nil && script.Status != 0 && script.Status.Signal() == 0 && script.Status == first.Job.Status
	return func(e *joblog.Event) bool {
		earlier := first.Job.Restarts > 0 && !e.Time.IsZero() && e.Time.Add(slack-time.Duration(first.Node.UTCOffset)*time.Second).Before(first.Start)
		named := slices.ContainsFunc(job.Nodes, func(n *launch.Node) bool { return e.Job == strconv.Itoa(int(n.Job.ID)) })
		return !earlier && (e.Job == "" || named && (e.Step != "" || !ranItsCourse))
	}
}

// runningLaunch returns the launch that mattered most of those that did not finish, or nil.
func runningLaunch(job *launch.Job, unfinished func(*launch.Launch) bool) *launch.Launch {
	for _, matters := range []func(*launch.Launch) bool{
		func(l *launch.Launch) bool { return l.MPI },
		func(l *launch.Launch) bool { return !l.Direct },
		func(l *launch.Launch) bool { return !mpi.IsWrapper(l.Ranks[0].Program) },
		func(l *launch.Launch) bool { return l.Ranks[0].How == launch.Running },
	} {
		if l := job.Last(func(l *launch.Launch) bool { return unfinished(l) && matters(l) }); l != nil {
			return l
		}
	}
	return nil
}
