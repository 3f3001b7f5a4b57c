// Package upload moves sealed objects from the spool to the store. An object
// leaves the spool only once the store has accepted it with its checksum.
package upload

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"syscall"

	"github.com/jobcrash/jobcrash/internal/spool"
	"github.com/jobcrash/jobcrash/internal/store"
)

// Uploader sends outboxes to a store, and counts what it sent.
type Uploader struct {
	Store store.Store
	// Wait makes it wait for an outbox that another process is sending, instead
	// of passing it over.
	Wait bool

	Objects int
	Bytes   int64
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
	stored := map[string]bool{} // keys, and the folders that were listed for them
	for _, o := range objects {
		if folder := path.Dir(o.Key) + "/"; o.Shared && !stored[folder] {
			stored[folder] = true
			others, _ := u.Store.List(ctx, folder) // at worst, an object is sent twice
			for _, other := range others {
				stored[other.Key] = true
			}
		}
		if !stored[o.Key] {
			if err := u.send(ctx, o); err != nil {
				return fmt.Errorf("%w; it stays in %s", err, box.Dir)
			}
		}
		if err := o.Remove(); err != nil {
			return err
		}
	}
	return box.RemoveIfDone()
}

func (u *Uploader) send(ctx context.Context, o spool.Object) error {
	if len(o.SHA256) != sha256.Size {
		return fmt.Errorf("the seal of %s has no digest", o.Key)
	}
	data, err := o.Open()
	if err != nil {
		return err
	}
	defer data.Close()
	if err := u.Store.Put(ctx, o.Key, data, o.Size, [sha256.Size]byte(o.SHA256)); err != nil {
		return err
	}
	u.Objects++
	u.Bytes += o.Size
	return nil
}
