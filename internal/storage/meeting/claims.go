package meeting

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/storage/store"
)

// The events of which one node tells, once in each attempt.
const (
	Stuck  = "stuck"
	Failed = "failed"
)

// clockSlack is more than the clocks of a job's nodes differ, and less than a requeued job waits.
const clockSlack = 5 * time.Second

// claims lists this attempt's claims to tell of an event, the first one first. They lie in the
// job's own folder, since a node that comes late must still find them.
func (p *Place) claims(ctx context.Context, event string) ([]store.Object, error) {
	listed, err := p.Store.List(ctx, p.Job.ToldPrefix(event))
	listed = lists.Where(listed, func(o store.Object) bool {
		text, _, _ := strings.Cut(strings.TrimPrefix(o.Key, p.Job.ToldPrefix(event)), ".")
		at, err := strconv.ParseInt(text, 10, 64)
		return err == nil && at >= p.Start.Add(-clockSlack).Unix()
	})
	slices.SortFunc(listed, func(a, b store.Object) int { return cmp.Or(a.Modified.Compare(b.Modified), cmp.Compare(a.Key, b.Key)) })
	return listed, err
}

// IsClaimed reports whether some node has set out to tell of an event.
func (p *Place) IsClaimed(ctx context.Context, event string) (bool, error) {
	claims, err := p.claims(ctx, event)
	return len(claims) > 0, err
}

// Claim reports whether it is for this node to tell of an event that it saw at a time. Nodes cannot
// lock the store, so each writes a claim, and the store's clock gives all of them the same order.
func (p *Place) Claim(ctx context.Context, event string, at time.Time) (won bool, err error) {
	// A shared directory cannot be listed before its first object, and any other error comes again.
	if taken, _ := p.IsClaimed(ctx, event); taken {
		return false, nil
	}
	own := fmt.Sprintf("%s%d.%s", p.Job.ToldPrefix(event), at.Unix(), p.Node)
	if err := p.put(ctx, own, nil); err != nil {
		return false, err
	}
	// S3 counts whole seconds, so a claim that is still to come may sort ahead.
	time.Sleep(1100 * time.Millisecond)
	claims, err := p.claims(ctx, event)
	// The claim keeps the others silent, so without an answer this node must tell, even if another does too.
	return err != nil || len(claims) > 0 && claims[0].Key == own, nil
}
