// Package upload moves sealed objects from the spool to the store. An object
// leaves the spool only once the store has accepted it with its checksum, or has
// been told which limit left it out.
package upload

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/base/metrics"
	"github.com/jobcrash/jobcrash/internal/capture/spool"
	"github.com/jobcrash/jobcrash/internal/storage/store"
	"github.com/jobcrash/jobcrash/internal/storage/storekey"
)

// Uploader sends outboxes to a store, and counts what it sent.
type Uploader struct {
	Store    store.Store
	Limits   config.Upload
	Log      *slog.Logger
	Counters *metrics.Counters
	// Wait makes it wait for objects that another process is sending, or whose
	// time has not come, instead of passing them over.
	Wait bool
	// BeginEvidence and BeginBulk are told when it starts to send those, and done when it stops.
	BeginEvidence, BeginBulk func() (done func())

	Objects int
	Bytes   int64

	config string
}

// New returns an uploader to the configured store.
func New(cfg *config.Config, log *slog.Logger, counters *metrics.Counters) (*Uploader, error) {
	s, err := store.Open(cfg)
	ignore := func() func() { return func() {} }
	return &Uploader{
		Store: s, Limits: cfg.Upload, Log: log, Counters: counters, Wait: true, BeginEvidence: ignore, BeginBulk: ignore, config: cfg.Path,
	}, err
}

// Spool sends all that the spool holds, and every job's evidence before any
// bulk. One outbox's trouble does not hold up the others, unless it is that the
// store is down.
func (u *Uploader) Spool(ctx context.Context, s spool.Spool) error {
	return u.inTurn(ctx, s, u.Evidence, u.bulk)
}

// SpoolEvidence is Spool without the bulk.
func (u *Uploader) SpoolEvidence(ctx context.Context, s spool.Spool) error {
	return u.inTurn(ctx, s, u.Evidence)
}

func (u *Uploader) inTurn(ctx context.Context, s spool.Spool, stages ...func(context.Context, *spool.Outbox) error) error {
	boxes, err := s.Outboxes()
	// A store that fails on one object looks as if it were down, so no outbox is always first.
	rand.Shuffle(len(boxes), func(i, j int) { boxes[i], boxes[j] = boxes[j], boxes[i] })
	for _, stage := range stages {
		var healthy []*spool.Outbox
		for _, box := range boxes {
			failure := stage(ctx, box)
			if err = errors.Join(err, failure); failure == nil {
				healthy = append(healthy, box)
			} else if errors.Is(failure, store.ErrUnavailable) || ctx.Err() != nil {
				break
			}
		}
		boxes = healthy
	}
	return err
}

// Outbox sends what is sealed in box, and removes box if nothing more will come.
func (u *Uploader) Outbox(ctx context.Context, box *spool.Outbox) error {
	if err := u.Evidence(ctx, box); err != nil {
		return err
	}
	return u.bulk(ctx, box)
}

// Evidence sends the parts in box and the markers that lead to them, whoever is sending its bulk.
func (u *Uploader) Evidence(ctx context.Context, box *spool.Outbox) error {
	return u.lane(ctx, box, spool.EvidenceLane, u.BeginEvidence)
}

func (u *Uploader) bulk(ctx context.Context, box *spool.Outbox) error {
	if err := u.lane(ctx, box, spool.BulkLane, u.BeginBulk); err != nil {
		return err
	}
	return box.RemoveIfDone()
}

// laneOf keeps the marker which says that no more bulk will come behind the bulk that does.
func laneOf(o spool.Object) spool.Lane {
	_, item, _ := storekey.ParseKey(o.Key)
	if _, _, leftOut := storekey.ParseLeftOutKey(o.Key); leftOut || item.IsBulk() {
		return spool.BulkLane
	}
	return spool.EvidenceLane
}

// lane sends a lane's objects in order. Bulk never overtakes evidence.
func (u *Uploader) lane(ctx context.Context, box *spool.Outbox, lane spool.Lane, begin func() func()) error {
	lock, err := box.LockSending(lane, u.Wait)
	if spool.IsTaken(err) {
		return nil
	} else if err != nil {
		return err
	}
	defer lock.Close()
	objects, err := box.Sealed()
	if spool.IsTaken(err) {
		return nil
	} else if err != nil {
		return err
	}
	r := &round{Uploader: u, folders: map[string]map[string]int64{}, admitted: map[string]bool{}, marked: map[string]bool{}}
	var done func()
	for _, o := range objects {
		if other := laneOf(o); other != lane && other == spool.BulkLane {
			continue
		} else if other != lane || !u.awaitTurn(o) || config.IsOff(u.config) {
			return nil
		}
		if done == nil {
			done = begin()
			defer done()
		}
		if err := r.send(ctx, o, box.Ended()); err != nil {
			return fmt.Errorf("%w; it stays in %s", err, box.Dir)
		}
		if err := o.Remove(); err != nil {
			return err
		}
	}
	return nil
}

// awaitTurn reports whether an object may be sent now.
func (u *Uploader) awaitTurn(o spool.Object) bool {
	early := time.Until(o.NotBefore)
	if early <= 0 || early > longestDelay { // the clock has been set back
		return true
	} else if u.Wait {
		time.Sleep(early)
	}
	return u.Wait
}

func (r *round) send(ctx context.Context, o spool.Object, ended time.Time) error {
	if job, item, _ := storekey.ParseKey(o.Key); item.IsBulk() {
		if limit := r.limitOn(ctx, o, job, item, ended); limit != "" {
			r.Counters.Add(metrics.LeftOutBytes, o.Size)
			marker := job.LeftOutKey(limit, o.Part)
			if !r.marked[marker] {
				r.Log.Warn("bulk left out", "limit", limit, "key", o.Key)
			}
			return r.mark(ctx, marker)
		}
		if item.Kind() == archive.KindFile {
			if _, stored := r.folderOf(ctx, o.Key)[o.Key]; stored {
				return nil // by another node
			}
		}
	}
	if len(o.SHA256) != sha256.Size {
		return fmt.Errorf("the seal of %s has no digest", o.Key)
	}
	data, err := o.Open()
	if err != nil {
		return err
	}
	defer data.Close()
	source := &store.Source{ReaderAt: data, Note: o.ProgressPath(), Rate: int64(r.Limits.Bandwidth)}
	if err := r.Store.Put(ctx, o.Key, source, o.Size, [sha256.Size]byte(o.SHA256)); err != nil {
		return err
	}
	r.Objects++
	r.Bytes += o.Size
	r.Counters.Add(metrics.UploadedBytes, o.Size)
	return nil
}

// mark stores an empty object, once.
func (r *round) mark(ctx context.Context, key string) (err error) {
	if !r.marked[key] {
		err = r.Store.Put(ctx, key, bytes.NewReader(nil), 0, sha256.Sum256(nil))
		r.marked[key] = err == nil
	}
	return err
}
