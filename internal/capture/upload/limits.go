package upload

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/capture/spool"
	"github.com/jobcrash/jobcrash/internal/storage/store"
	"github.com/jobcrash/jobcrash/internal/storage/storekey"
)

// round is what one pass over an outbox has learnt of the store. A listing that
// fails counts as empty: at worst, too much is sent.
type round struct {
	*Uploader
	folders  map[string]map[string]int64 // sizes by key
	admitted map[string]bool             // whether the job is within a quota, by quota
	marked   map[string]bool
}

// folderOf returns the sizes of the objects in key's folder.
func (r *round) folderOf(ctx context.Context, key string) map[string]int64 {
	folder := path.Dir(key) + "/"
	if r.folders[folder] == nil {
		r.folders[folder] = map[string]int64{}
		objects, _ := r.Store.List(ctx, folder)
		for _, o := range objects {
			r.folders[folder][o.Key] = o.Size
		}
	}
	return r.folders[folder]
}

// limitOn returns the key of the limit that keeps a piece of bulk out, or "".
func (r *round) limitOn(ctx context.Context, o spool.Object, job storekey.Job, item archive.Item, ended time.Time) string {
	// The array's quota comes first, so that the jobs beyond it do not use up the user's.
	if o.Array != 0 && !r.withinQuota(ctx, job, job.ArrayQuota(o.Array), r.Limits.FullPerArray) {
		return "upload.full_per_array"
	}
	if !r.withinQuota(ctx, job, job.DayQuota(ended), r.Limits.FullPerUser) {
		return "upload.full_per_user"
	}
	if item.Kind() != archive.KindCore || r.Limits.JobLimit == 0 {
		return ""
	}
	// Cores are sent in order and totals only grow, so no core is stored without an
	// earlier one whose blocks it shares.
	cores, total := r.folderOf(ctx, o.Key), int64(0)
	for _, size := range cores {
		total += size
	}
	if _, stored := cores[o.Key]; total >= int64(r.Limits.JobLimit) && !stored {
		return storekey.JobLimit
	}
	cores[o.Key] = o.Size
	return ""
}

// withinQuota reports whether the job is among the first to claim one of a quota's
// places. Nodes cannot lock, so each writes a claim and then looks up its position. The
// store's clock gives all nodes the same order.
func (r *round) withinQuota(ctx context.Context, job storekey.Job, quota string, places int) bool {
	if has, known := r.admitted[quota]; known || places == 0 {
		return has || places == 0
	}
	claim := fmt.Sprint(quota, job.ID)
	position := func() (ahead int, claimed, tied bool) {
		claims, _ := r.Store.List(ctx, quota)
		slices.SortFunc(claims, func(a, b store.Object) int {
			return cmp.Or(a.Modified.Compare(b.Modified), cmp.Compare(a.Key, b.Key))
		})
		if i := slices.IndexFunc(claims, func(o store.Object) bool { return o.Key == claim }); i >= 0 {
			at := claims[i].Modified
			return i, true, at.Nanosecond() == 0 &&
				slices.ContainsFunc(claims, func(o store.Object) bool { return o.Key != claim && o.Modified.Equal(at) })
		}
		return len(claims), false, false
	}
	ahead, claimed, tied := position()
	if !claimed && ahead < places && r.mark(ctx, claim) == nil {
		ahead, _, tied = position()
	}
	// S3 counts whole seconds, so in a burst a claim still to come may sort ahead.
	if tied && ahead < places {
		time.Sleep(time.Second)
		ahead, _, _ = position()
	}
	r.admitted[quota] = ahead < places
	return ahead < places
}

// When all nodes of a large job fail at once, this many of them begin to send in
// a second.
const (
	evidenceRate = 200
	bulkRate     = 20

	fewNodes     = 32
	longestDelay = 15 * time.Minute
)

// Delays returns how long one of a job's nodes waits before it sends its evidence,
// and its bulk. Nodes cannot agree on turns, so each draws its own.
func Delays(nodes int) (evidence, bulk time.Duration) {
	if nodes <= fewNodes {
		return 0, 0
	}
	draw := func(rate int) time.Duration {
		return rand.N(min(time.Duration(nodes)*time.Second/time.Duration(rate), longestDelay))
	}
	return draw(evidenceRate), draw(bulkRate)
}
