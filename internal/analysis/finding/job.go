package finding

import (
	"bytes"
	"slices"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/analysis/triage"
	"github.com/jobcrash/jobcrash/internal/base/config"
)

// job is a report, with what several checks ask of it.
type job struct {
	*triage.Report
	// events are those of the output, and then those of the side logs, which
	// have no say in the verdict.
	events []joblog.Event
}

func newJob(r *triage.Report) *job {
	var side joblog.Log
	for _, n := range r.Nodes {
		for _, t := range n.Texts {
			if t.Kind == archive.TextSideLog {
				// Reading from memory cannot fail.
				_ = side.Scan(bytes.NewReader(t.Head))
				_ = side.Scan(bytes.NewReader(t.Tail))
			}
		}
	}
	return &job{r, slices.Concat(r.Log.Events, side.Events)}
}

// said returns the first message of a kind that holds one of the phrases, if any are given.
func (j *job) said(kind joblog.Kind, phrases ...string) *joblog.Event {
	for i := range j.events {
		if e := &j.events[i]; e.Kind == kind && (phrases == nil || holds(e.Message, phrases...)) {
			return e
		}
	}
	return nil
}

// ranks returns those of the launch that the verdict is about.
func (j *job) ranks() []*triage.Rank {
	if j.Verdict.Launch == nil {
		return nil
	}
	return j.Verdict.Launch.Ranks
}

// faulted returns the origins that died of a signal.
func (j *job) faulted(signal int) []*triage.Rank {
	return where(j.Verdict.Origins, func(r *triage.Rank) bool { return r.Fault().Number == signal })
}

func where(ranks []*triage.Rank, match func(*triage.Rank) bool) []*triage.Rank {
	return slices.DeleteFunc(slices.Clone(ranks), func(r *triage.Rank) bool { return !match(r) })
}

// limit returns a soft limit of a rank, if it is known and limits.
func limit(r *triage.Rank, name string) (config.Size, bool) {
	limits := r.Process.Limits
	for _, s := range r.Node.Steps {
		if s.ID == r.Step {
			limits = slices.Concat(limits, s.Limits)
		}
	}
	for _, l := range limits {
		if l.Name == name {
			return config.Size(l.Soft), l.Soft != archive.Unlimited
		}
	}
	return 0, false
}
