package catalog

import (
	"context"
	"slices"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/storage/storekey"
)

// mostSkew is more than the difference of clocks, or the delay of an epilog, that a
// working cluster has. MUNGE refuses nodes whose clocks are five minutes apart.
const mostSkew = 10 * time.Minute

// rejoin mends the attempts that their times alone have split: a node's clock was off,
// or it ran no step and its epilog began late. Its part would pass for the latest attempt.
func (c *Catalog) rejoin(ctx context.Context, attempts []*Attempt) (joined []*Attempt) {
	for _, a := range attempts {
		if n := len(joined); n > 0 && c.continues(ctx, joined[n-1], a) {
			last := joined[n-1]
			if last.parts = append(last.parts, a.parts...); a.End.After(last.End) {
				last.End = a.End
			}
			continue
		}
		joined = append(joined, a)
		a.Number = len(joined)
	}
	return joined
}

// continues reads a part of each attempt only where the listing leaves a doubt.
func (c *Catalog) continues(ctx context.Context, earlier, later *Attempt) bool {
	reported := map[string]bool{}
	for _, item := range earlier.parts {
		reported[stayOf(item).Node] = true
	}
	if stayOf(later.parts[0]).Start.Sub(earlier.End) > mostSkew ||
		slices.ContainsFunc(later.parts, func(item archive.Item) bool { return reported[stayOf(item).Node] }) {
		return false
	}
	a, b := c.firstPart(ctx, earlier), c.firstPart(ctx, later)
	if a == nil || b == nil || a.Job.Nodes == "" || a.Job.Nodes != b.Job.Nodes {
		return false
	}
	// A node learns the count of restarts from a step.
	return a.Job.Restarts == b.Job.Restarts || len(a.Steps) == 0 || len(b.Steps) == 0
}

func stayOf(part archive.Item) storekey.Stay {
	stay, _ := storekey.ParsePartID(part.Name()) // an attempt has no other parts
	return stay
}

// firstPart returns nil for one that cannot be read, which whoever opens the attempt is told.
func (c *Catalog) firstPart(ctx context.Context, a *Attempt) *archive.Part {
	first := *a
	first.parts = a.parts[:1]
	job, err := c.Load(ctx, "", &first)
	if err != nil {
		return nil
	}
	defer job.Close()
	return job.Parts[0]
}
