package catalog

import (
	"slices"
	"testing"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
	"github.com/jobcrash/jobcrash/internal/storage/storekey"
	"github.com/jobcrash/jobcrash/test/madeup"
)

func TestInterimPartsBelongToTheAttemptThatGoesOn(t *testing.T) {
	c, j := fill(t), madeup.Job{ID: 7, Nodes: 2, PerNode: 1, Rank: madeup.Except(nil)}
	start := j.Part(0).Start
	add := func(node int, from, to time.Duration, interim bool, replaces ...string) string {
		p := j.Part(node)
		p.Start, p.End, p.Replaces = start.Add(from), start.Add(to), replaces
		p.ID = storekey.Span{Node: p.Node.Name, Start: p.Start, End: p.End, Interim: interim}.NewPartID()
		if interim {
			p.Ending = &archive.Ending{Reason: archive.EndingNone, Time: p.End}
		}
		if _, err := j.PutPart(t.Context(), c.Store, p); err != nil {
			t.Fatal(err)
		}
		return p.ID
	}
	want := func(running, awaits bool, gaps int) {
		t.Helper()
		job, attempts, err := c.Open(t.Context(), slurm.JobName{Base: 7}, 0)
		if err != nil {
			t.Fatal(err)
		}
		defer job.Close()
		if attempts != 1 || len(job.Parts) != 2 || job.Running() != running || job.AwaitsFinalParts() != awaits || len(job.Parts[1].Gaps) != gaps {
			t.Errorf("%d attempts, %d parts, running %v, awaits %v, gaps %v", attempts, len(job.Parts), job.Running(), job.AwaitsFinalParts(), job.Parts[1].Gaps)
		}
	}
	// The second node's first step began hours after the first node's report.
	first, second := add(0, 0, time.Minute, true), add(1, 3*time.Hour, 4*time.Hour, true)
	want(true, true, 0)
	add(0, 0, 5*time.Hour, false, first)
	want(false, true, 1)
	add(1, 3*time.Hour, 5*time.Hour, false, second)
	want(false, false, 0)
}

func TestTimesAloneDoNotSplitAnAttempt(t *testing.T) {
	for name, want := range map[string]struct {
		after    time.Duration // the first node's end, the second starts
		change   func(*archive.Part)
		attempts int
	}{
		"a clock that is ahead":           {time.Minute, func(*archive.Part) {}, 1},
		"the late epilog of an idle node": {time.Minute, func(p *archive.Part) { p.Steps, p.Job.Restarts = nil, 0 }, 1},
		"a requeue":                       {time.Minute, func(p *archive.Part) { p.Job.Restarts++ }, 2},
		"another allocation":              {time.Minute, func(p *archive.Part) { p.Job.Nodes = "n[0001-0002]" }, 2},
		"an id that came round again":     {time.Hour, func(*archive.Part) {}, 2},
	} {
		c, j := fill(t), madeup.Job{ID: 7, Nodes: 2, PerNode: 1, Rank: madeup.Except(nil)}
		first, second := j.Part(0), j.Part(1)
		first.Job.Restarts, second.Job.Restarts = 1, 1
		start := first.End.Add(want.after)
		second.ID = storekey.Span{Node: second.Node.Name, Start: start, End: start}.NewPartID()
		want.change(second)
		for _, p := range []*archive.Part{first, second} {
			if _, err := j.PutPart(t.Context(), c.Store, p); err != nil {
				t.Fatal(err)
			}
		}
		job, attempts, err := c.Open(t.Context(), slurm.JobName{Base: 7}, 0)
		if err != nil {
			t.Fatal(err)
		}
		job.Close()
		all, failure := c.List(t.Context(), Period{})
		listed := slices.Collect(all)
		if err := failure(); err != nil || attempts != want.attempts || len(listed) != attempts || len(job.Parts) != 3-attempts {
			t.Errorf("%s: %d attempts, %d listed, %d parts in the latest: %v", name, attempts, len(listed), len(job.Parts), err)
		}
	}
}
