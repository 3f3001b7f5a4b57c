//go:build linux

// Package eviction holds a node's spool to its limits of size and age. It evicts
// only from outboxes that nobody is filling or sending: bulk before evidence, and
// the oldest first.
package eviction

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

// Evictor enforces the limits on one spool. It is apart from package spool, because
// the plugin links that one and must not gain the logger, the metrics or the store's keys.
type Evictor struct {
	Spool    spool.Spool
	Limits   config.Retention
	Log      *slog.Logger
	Counters *metrics.Counters

	credit config.Size // what may be written before the spool is measured again
}

// Take accounts for size bytes that are about to be written, and evicts to make room.
// Bulk leaves a sixteenth of the spool to evidence, and never evicts any.
func (e *Evictor) Take(size config.Size, p spool.Purpose) error {
	if e.credit -= size; e.credit >= 0 {
		return nil
	}
	limit, key := e.Spool.Limit(e.Limits)
	room := limit - size
	if p == spool.ForBulk {
		room -= limit / 16
	}
	free := room - e.shrink(room, key, p != spool.ForBulk)
	if free < 0 {
		e.credit = 0
		return &spool.LimitError{Setting: key, Reason: "the node's spool is at its limit of " + limit.String()}
	}
	e.credit = free / 16 // other epilogs write too
	return nil
}

// Trim evicts what is too old, and then what does not fit.
func (e *Evictor) Trim() {
	for _, box := range e.oldestFirst() {
		if age := config.Duration(time.Since(box.Ended())); age > e.Limits.SpoolEvidenceAge {
			e.evict(box, "retention.spool_evidence_age", true)
		} else if age > e.Limits.SpoolBulkAge {
			e.evict(box, "retention.spool_bulk_age", false)
		}
	}
	limit, key := e.Spool.Limit(e.Limits)
	e.shrink(limit, key, true)
}

// shrink evicts until the spool holds no more than target, and returns what it holds.
func (e *Evictor) shrink(target config.Size, key string, evidenceToo bool) config.Size {
	used := e.Spool.Used()
	for _, whole := range []bool{false, true} {
		if used <= target || whole && !evidenceToo {
			break
		}
		for _, box := range e.oldestFirst() {
			if used -= e.evict(box, key, whole); used <= target {
				break
			}
		}
	}
	return used
}

func (e *Evictor) oldestFirst() []*spool.Outbox {
	boxes, _ := e.Spool.Outboxes() // whoever sends them reports it
	slices.SortFunc(boxes, func(a, b *spool.Outbox) int { return a.Ended().Compare(b.Ended()) })
	return boxes
}

// evict returns how much it freed.
func (e *Evictor) evict(box *spool.Outbox, key string, whole bool) config.Size {
	unlock, err := box.LockAll()
	if err != nil {
		return 0
	}
	defer unlock()
	before := spool.SizeOf(box.Dir)
	what, counter, evicted := "bulk", metrics.EvictedBulk, true
	if whole {
		what, counter, err = "job", metrics.EvictedEvidence, box.Remove()
	} else {
		evicted, err = evictBulk(box, key)
	}
	freed := before - spool.SizeOf(box.Dir)
	if err != nil {
		e.Log.Error("eviction failed", "outbox", box.Dir, "error", err)
	} else if evicted {
		e.Log.Warn(what+" evicted from the spool", "outbox", box.Dir, "limit", key, "size", int64(freed))
		e.Counters.Add(counter, 1)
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
