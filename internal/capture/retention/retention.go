//go:build linux

// Package retention holds a node's spool to its limits of size and age. It evicts
// only what waits for the store with nobody at work on it: bulk before evidence,
// and the oldest first.
package retention

import (
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/base/metrics"
	"github.com/jobcrash/jobcrash/internal/capture/spool"
	"github.com/jobcrash/jobcrash/internal/storage/storekey"
)

// Keeper enforces the limits on one spool.
type Keeper struct {
	Spool  spool.Spool
	Limits config.Retention
	Log    *slog.Logger
	Tally  *metrics.Tally

	credit config.Size // what may be written before the spool is measured again
}

// LimitError says that the spool has reached its size.
type LimitError struct {
	Key   string
	Limit config.Size
}

func (e *LimitError) Error() string { return "the node's spool is at its limit of " + e.Limit.String() }

// Take accounts for size bytes that are about to be written, and evicts to make room.
// Bulk leaves a sixteenth of the spool to evidence, and never evicts any.
func (k *Keeper) Take(size config.Size, p spool.Purpose) error {
	if k.credit -= size; k.credit >= 0 {
		return nil
	}
	limit, key := k.Spool.Limit(k.Limits)
	room := limit - size
	if p == spool.ForBulk {
		room -= limit / 16
	}
	free := room - k.shrink(room, key, p != spool.ForBulk)
	if free < 0 {
		k.credit = 0
		return &LimitError{key, limit}
	}
	k.credit = free / 16 // other epilogs write too
	return nil
}

// Trim evicts what is too old, and then what does not fit.
func (k *Keeper) Trim() {
	for _, box := range k.oldestFirst() {
		if age := config.Duration(time.Since(box.Ended())); age > k.Limits.SpoolEvidenceAge {
			k.evict(box, "retention.spool_evidence_age", true)
		} else if age > k.Limits.SpoolBulkAge {
			k.evict(box, "retention.spool_bulk_age", false)
		}
	}
	limit, key := k.Spool.Limit(k.Limits)
	k.shrink(limit, key, true)
}

// shrink evicts until the spool holds no more than target, and returns what it holds.
func (k *Keeper) shrink(target config.Size, key string, evidenceToo bool) config.Size {
	used := k.Spool.Used()
	for _, whole := range []bool{false, true} {
		if used <= target || whole && !evidenceToo {
			break
		}
		for _, box := range k.oldestFirst() {
			if used -= k.evict(box, key, whole); used <= target {
				break
			}
		}
	}
	return used
}

func (k *Keeper) oldestFirst() []*spool.Outbox {
	boxes, _ := k.Spool.Outboxes() // whoever sends them reports it
	slices.SortFunc(boxes, func(a, b *spool.Outbox) int { return a.Ended().Compare(b.Ended()) })
	return boxes
}

// evict returns how much it freed.
func (k *Keeper) evict(box *spool.Outbox, key string, whole bool) config.Size {
	sending, err := box.LockSending(false)
	if err != nil {
		return 0
	}
	defer sending.Close()
	filling, err := box.LockFilling()
	if err != nil {
		return 0
	}
	defer filling.Close()
	before := spool.SizeOf(box.Dir)
	what, counter, evicted := "bulk", metrics.EvictedBulk, true
	if whole {
		what, counter, err = "job", metrics.EvictedEvidence, box.Remove()
	} else {
		evicted, err = evictBulk(box, key)
	}
	freed := before - spool.SizeOf(box.Dir)
	if err != nil {
		k.Log.Error("eviction failed", "outbox", box.Dir, "error", err)
	} else if evicted {
		k.Log.Warn(what+" evicted from the spool", "outbox", box.Dir, "limit", key, "size", int64(freed))
		k.Tally.Add(counter, 1)
	}
	return freed
}

// evictBulk takes all of an outbox's bulk, since its cores share blocks, and
// leaves in its place the markers that tell readers why.
func evictBulk(box *spool.Outbox, key string) (evicted bool, err error) {
	objects, err := box.Sealed()
	marked := map[string]bool{}
	for _, o := range objects {
		job, item, _ := storekey.ParseKey(o.Key)
		if !item.IsBulk() {
			continue
		}
		if !marked[o.Part] {
			marked[o.Part] = true
			err = errors.Join(err, box.SealMarker(job.LeftOutKey(key, o.Part)))
		}
		err = errors.Join(err, o.Remove())
	}
	return len(marked) > 0, err
}
