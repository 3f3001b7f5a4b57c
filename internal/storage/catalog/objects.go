package catalog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/storage/store"
	"github.com/jobcrash/jobcrash/internal/storage/storekey"
)

// objects is an evidence.Source in a store, where each item is an archive.
type objects struct {
	ctx     context.Context
	store   store.Store
	listed  map[archive.Item]store.Object
	leftOut func(archive.Item) string
	staging string // where Stage put its copies

	mu   sync.Mutex
	open map[archive.Item][]io.Closer
}

func (o *objects) Find(item archive.Item) (*archive.Reader, error) {
	object, ok := o.listed[item]
	if !ok {
		return nil, fmt.Errorf("%s: %s: %w", item, o.Absence(item), fs.ErrNotExist)
	}
	var source interface {
		io.ReaderAt
		io.Closer
	} = store.NewReaderAt(o.ctx, o.store, object)
	if o.staging != "" {
		if f, err := os.Open(stagedPath(o.staging, object)); err == nil {
			source = f
		}
	}
	o.mu.Lock()
	o.open[item] = append(o.open[item], source)
	o.mu.Unlock()
	r, err := archive.NewReader(source, object.Size)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", object.Key, err)
	}
	return r, nil
}

func (o *objects) Size(item archive.Item) (int64, bool) {
	object, ok := o.listed[item]
	return object.Size, ok
}

func (o *objects) Absence(item archive.Item) string {
	switch reason := o.leftOut(item); reason {
	case "":
		return "still on its way to the store, or lost"
	case storekey.NotSealed:
		return "its node could not keep it"
	default:
		return "left out by " + reason
	}
}

func (o *objects) Pending(item archive.Item) bool {
	_, stored := o.listed[item]
	return !stored && o.leftOut(item) == ""
}

func (o *objects) Verify(items []archive.Item) error {
	var errs []error
	for _, item := range items {
		r, err := o.Find(item)
		if err == nil {
			err = r.Verify()
		}
		o.Release(item)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func (o *objects) Close() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, sources := range o.open {
		for _, c := range sources {
			c.Close()
		}
	}
	clear(o.open)
	return nil
}
