package witness

import (
	"slices"

	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/analysis/waitgraph"
	"github.com/jobcrash/jobcrash/internal/base/lists"
)

// addWaits gives each fact about a launch that did not finish the wait graph of that launch.
func addWaits(job *launch.Job, facts Facts) {
	for _, same := range lists.GroupBy(facts, func(f *Fact) *launch.Launch { return f.Launch }) {
		l := same[0].Launch
		if l == nil || !l.Unfinished() || !l.MPI && !l.Workers {
			continue
		}
		var failed []*launch.Rank
		if first := lists.Find(same, func(f *Fact) bool { return f.First }); first != nil {
			failed = first.Origins
		}
		g := waitgraph.New(l, failed, absentHaveEnded(job, l))
		for _, f := range same {
			f.Waits = g
		}
	}
	// Of steps that ran side by side, one that cannot go on matters most.
	isStuck := func(f *Fact) bool { return f.Waits != nil && (f.Waits.Deadlock || f.Waits.Stranded) }
	ending := lists.Find(facts, (*Fact).EndsJob)
	if ending == nil || ending.Launch == nil || isStuck(ending) {
		return
	}
	if f := lists.Find(facts, func(f *Fact) bool {
		return isStuck(f) && f.Launch.IsRunning() == ending.Launch.IsRunning() && f.Launch.Ranks[0].Time.After(ending.Launch.Ranks[0].Process().Start)
	}); f != nil {
		ending.Launch, ending.Waits = f.Launch, f.Waits
	}
}

// absentHaveEnded reports whether a snapshot looked at every node, after all ranks had started. MPI_Init waits
// for them all, so a rank in a later call shows that. A part that a recorder stored may be older than the launch.
func absentHaveEnded(job *launch.Job, l *launch.Launch) bool {
	return l.MPI && l.IsRunning() && job.HasAllNodes() && slices.ContainsFunc(l.Ranks, func(r *launch.Rank) bool {
		return r.Role == launch.RoleRunning && !r.Recorded && r.IsPastInit()
	})
}
