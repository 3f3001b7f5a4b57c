package catalog

import (
	"testing"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
	"github.com/jobcrash/jobcrash/internal/storage/storekey"
	"github.com/jobcrash/jobcrash/test/madeup"
)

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
		listed, err := c.List(t.Context())
		if err != nil || attempts != want.attempts || len(listed) != attempts || len(job.Parts) != 3-attempts {
			t.Errorf("%s: %d attempts, %d listed, %d parts in the latest: %v", name, attempts, len(listed), len(job.Parts), err)
		}
	}
}
