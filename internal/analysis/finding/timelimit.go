package finding

import (
	"fmt"
	"slices"
	"time"

	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/analysis/verdict"
	"github.com/jobcrash/jobcrash/internal/analysis/waitgraph"
	"github.com/jobcrash/jobcrash/internal/analysis/witness"
	"github.com/jobcrash/jobcrash/internal/base/kinds"
)

func init() { register(105, "time-limit", timeLimit) }

// mayBeSlow reports whether more time could have helped. It would only be wasted on ranks that wait for
// each other, or that had not moved for long. Of a program without MPI, stillness says too little.
func mayBeSlow(v verdict.Verdict) bool {
	const long = time.Minute
	switch {
	case v.Moving, v.Launch == nil, !v.Launch.MPI && v.Waits == nil:
		return true
	case v.Deadlock, v.Still >= long:
		return false
	case v.Waits != nil && v.Waits.Shape != waitgraph.Chain:
		return false
	}
	// Ranks that are all in MPI calls, or that only presumably wait for a few, are as likely to be hung.
	return v.Waits != nil && !v.Waits.Presumed ||
		len(v.Origins) == 0 && slices.ContainsFunc(v.Launch.Waits(), func(w launch.Wait) bool { return w.Call == "" })
}

func timeLimit(j *Job) *Finding {
	v := j.Verdict
	if v.Kind != kinds.Timeout || v.Provisional || v.Fact.Witness != witness.Output || len(j.Nodes) == 0 || !mayBeSlow(v) {
		return nil
	}
	// A node is not told the limit. Slurm looks at it twice a minute, and then gives the job time to end.
	what, option, start, end := "The job", "#SBATCH --time", j.Nodes[0].Start, j.Nodes[0].End
	for _, n := range j.Nodes {
		if s := n.StepByID(v.Fact.Said.Step); len(n.Tasks(s)) > 0 && s.Tasks[0].Exit != nil {
			what, option, start, end = "Step "+s.ID, "srun --time", s.Start, s.Tasks[0].Exit.Time
		} else if v.Fact.Said.Step == "" && n.Start.Before(start) {
			start = n.Start
		}
	}
	ran := end.Sub(start).Round(time.Second)
	advice := "If its output shows that it was still making progress, ask"
	if v.Moving {
		advice = "It was slow, and not hung. Ask"
	}
	return &Finding{
		Message:  sentence("%s had run for %s when its time was up", what, slurmTime(ran)),
		Evidence: []string{quote(&v.Fact.Said)},
		Advice: fmt.Sprintf("%s for more, such as %s=%s, or have it save its state and resume.",
			advice, option, slurmTime(2*max(ran.Truncate(time.Minute), time.Minute))),
	}
}

// slurmTime writes a duration as --time takes it.
func slurmTime(d time.Duration) string {
	seconds := int(d.Seconds())
	clock := fmt.Sprintf("%02d:%02d:%02d", seconds/3600%24, seconds/60%60, seconds%60)
	if days := seconds / 86400; days > 0 {
		return fmt.Sprint(days, "-", clock)
	}
	return clock
}
