package main

import (
	"context"
	"iter"

	"golang.org/x/sync/semaphore"

	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/output/render"
	"github.com/jobcrash/jobcrash/internal/storage/catalog"
)

// A list judges this many jobs at once, as long as their parts take this many bytes in the store.
// A larger job is judged alone.
const (
	jobsAtOnce  = 32
	bytesAtOnce = 1 << 20
)

// judged is an attempt's line in a list, or why it has none.
type judged struct {
	render.Listed
	attempt *catalog.Attempt
	err     error
}

// judgeEach yields the verdict of each attempt, in their order.
func judgeEach(ctx context.Context, c *catalog.Catalog, attempts iter.Seq[*catalog.Attempt]) iter.Seq[judged] {
	room := semaphore.NewWeighted(bytesAtOnce)
	return lists.Ahead(jobsAtOnce, attempts, func(a *catalog.Attempt) judged {
		size := min(a.Size(), bytesAtOnce)
		if err := room.Acquire(ctx, size); err != nil {
			return judged{attempt: a, err: err}
		}
		defer room.Release(size)
		job, err := c.Load(ctx, "", a)
		if err != nil {
			return judged{attempt: a, err: err}
		}
		defer job.Close()
		return judged{Listed: render.NewListed(analysis.Judge(job), a.Number), attempt: a}
	})
}
