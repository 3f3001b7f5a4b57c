// Package upload moves sealed objects from the spool to the store. An object
// leaves the spool only once the store has accepted it with its checksum, or has
// been told that the job's limit left it out.
package upload

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path"
	"syscall"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/config"
	"github.com/jobcrash/jobcrash/internal/layout"
	"github.com/jobcrash/jobcrash/internal/spool"
	"github.com/jobcrash/jobcrash/internal/store"
)

// Uploader sends outboxes to a store, and counts what it sent.
type Uploader struct {
	Store  store.Store
	Limits config.Upload
	Log    *slog.Logger
	// Wait makes it wait for an outbox that another process is sending, instead
	// of passing it over.
	Wait bool

	Objects int
	Bytes   int64
}

// New returns an uploader to the configured store.
func New(cfg *config.Config, log *slog.Logger) (*Uploader, error) {
	s, err := store.Open(cfg)
	return &Uploader{Store: s, Limits: cfg.Upload, Log: log, Wait: true}, err
}

// Spool sends all that the spool holds. One outbox's trouble does not hold up
// the others, unless it is that the store is down.
func (u *Uploader) Spool(ctx context.Context, s spool.Spool) error {
	boxes, err := s.Outboxes()
	for _, box := range boxes {
		if err = errors.Join(err, u.Outbox(ctx, box)); errors.Is(err, store.ErrUnavailable) || ctx.Err() != nil {
			break
		}
	}
	return err
}

// Outbox sends what is sealed in box, in order, and removes box if it is done with.
func (u *Uploader) Outbox(ctx context.Context, box *spool.Outbox) error {
	lock, err := box.LockSending(u.Wait)
	if errors.Is(err, syscall.EWOULDBLOCK) || errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer lock.Close()
	objects, err := box.Sealed()
	if errors.Is(err, fs.ErrNotExist) {
		return nil // the sender before us finished it
	} else if err != nil {
		return err
	}
	seen := &listings{store: u.Store, folders: map[string]map[string]int64{}}
	for _, o := range objects {
		time.Sleep(min(time.Until(o.NotBefore), longestDelay))
		if err := u.send(ctx, o, seen); err != nil {
			return fmt.Errorf("%w; it stays in %s", err, box.Dir)
		}
		if err := o.Remove(); err != nil {
			return err
		}
	}
	return box.RemoveIfDone()
}

func (u *Uploader) send(ctx context.Context, o spool.Object, seen *listings) error {
	job, item, _ := layout.ParseKey(o.Key)
	switch limit := int64(u.Limits.JobLimit); {
	case item.Kind() == archive.KindFile:
		if _, stored := seen.beside(ctx, o.Key)[o.Key]; stored {
			return nil // by another node
		}
	case item.Kind() == archive.KindCore && limit > 0:
		// Cores are sent in order and totals only grow, so none outlives one that it needs.
		cores, total := seen.beside(ctx, o.Key), int64(0)
		for _, size := range cores {
			total += size
		}
		if _, stored := cores[o.Key]; total >= limit && !stored {
			u.Log.Warn("core left out by upload.job_limit", "key", o.Key, "size", o.Size)
			if marker := job.OverLimitKey(item); marker != seen.marked {
				seen.marked = marker
				return u.Store.Put(ctx, marker, bytes.NewReader(nil), 0, sha256.Sum256(nil))
			}
			return nil
		}
		cores[o.Key] = o.Size
	}
	if len(o.SHA256) != sha256.Size {
		return fmt.Errorf("the seal of %s has no digest", o.Key)
	}
	data, err := o.Open()
	if err != nil {
		return err
	}
	defer data.Close()
	source := &store.Source{ReaderAt: data, Note: o.ProgressPath(), Rate: int64(u.Limits.Bandwidth)}
	if err := u.Store.Put(ctx, o.Key, source, o.Size, [sha256.Size]byte(o.SHA256)); err != nil {
		return err
	}
	u.Objects++
	u.Bytes += o.Size
	return nil
}

// listings lists each folder once.
type listings struct {
	store   store.Store
	folders map[string]map[string]int64
	marked  string // the over-limit key that was sent last
}

// beside returns the sizes of the objects in key's folder.
func (l *listings) beside(ctx context.Context, key string) map[string]int64 {
	folder := path.Dir(key) + "/"
	if l.folders[folder] == nil {
		l.folders[folder] = map[string]int64{}
		objects, _ := l.store.List(ctx, folder) // at worst, too much is sent
		for _, o := range objects {
			l.folders[folder][o.Key] = o.Size
		}
	}
	return l.folders[folder]
}
