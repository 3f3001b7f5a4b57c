package catalog

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/store"
)

// objects is an evidence.Source in a store, where each item is an archive.
type objects struct {
	ctx    context.Context
	store  store.Store
	listed map[archive.Item]store.Object

	mu   sync.Mutex
	open []*store.ReaderAt
}

func newObjects(ctx context.Context, s store.Store, listed map[archive.Item]store.Object) *objects {
	return &objects{ctx: ctx, store: s, listed: listed}
}

func (o *objects) Find(item archive.Item) (*archive.Reader, error) {
	object, ok := o.listed[item]
	if !ok {
		return nil, fmt.Errorf("%s: %s: %w", item, o.Absence(item), fs.ErrNotExist)
	}
	at := store.NewReaderAt(o.ctx, o.store, object)
	o.mu.Lock()
	o.open = append(o.open, at)
	o.mu.Unlock()
	r, err := archive.NewReader(at, object.Size)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", object.Key, err)
	}
	return r, nil
}

func (o *objects) Size(item archive.Item) (int64, bool) {
	object, ok := o.listed[item]
	return object.Size, ok
}

func (o *objects) Absence(archive.Item) string { return "still on its way to the store, or lost" }

func (o *objects) Verify(items []archive.Item) error {
	var errs []error
	for _, item := range items {
		r, err := o.Find(item)
		if err == nil {
			err = r.Verify()
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func (o *objects) Close() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, at := range o.open {
		at.Close()
	}
	o.open = nil
	return nil
}
