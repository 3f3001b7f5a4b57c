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
	// Wait makes it wait for an outbox that another process is sending, instead
	// of passing it over.
	Wait bool

	Objects int
	Bytes   int64

	config string
}

// New returns an uploader to the configured store.
func New(cfg *config.Config, log *slog.Logger, counters *metrics.Counters) (*Uploader, error) {
	s, err := store.Open(cfg)
	return &Uploader{Store: s, Limits: cfg.Upload, Log: log, Counters: counters, Wait: true, config: cfg.Path}, err
}

// Spool sends all that the spool holds, and every job's evidence before any
// bulk. One outbox's trouble does not hold up the others, unless it is that the
// store is down.
func (u *Uploader) Spool(ctx context.Context, s spool.Spool) error {
	boxes, err := s.Outboxes()
	// A store that fails on one object looks as if it were down, so no outbox is always first.
	rand.Shuffle(len(boxes), func(i, j int) { boxes[i], boxes[j] = boxes[j], boxes[i] })
	for _, withBulk := range []bool{false, true} {
		var healthy []*spool.Outbox
		for _, box := range boxes {
			failure := u.outbox(ctx, box, withBulk)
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

// Outbox sends what is sealed in box, in order, and removes box if nothing more will come.
func (u *Uploader) Outbox(ctx context.Context, box *spool.Outbox) error {
	return u.outbox(ctx, box, true)
}

func (u *Uploader) outbox(ctx context.Context, box *spool.Outbox, withBulk bool) error {
	lock, err := box.LockSending(u.Wait)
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
	for _, o := range objects {
		if _, item, _ := storekey.ParseKey(o.Key); item.IsBulk() && !withBulk {
			return nil
		}
		time.Sleep(min(time.Until(o.NotBefore), longestDelay))
		if config.IsOff(u.config) {
			return nil
		}
		if err := r.send(ctx, o, box.Ended()); err != nil {
			return fmt.Errorf("%w; it stays in %s", err, box.Dir)
		}
		if err := o.Remove(); err != nil {
			return err
		}
	}
	return box.RemoveIfDone()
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
