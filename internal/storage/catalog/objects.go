package catalog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/storage/jobdata"
	"github.com/jobcrash/jobcrash/internal/storage/store"
	"github.com/jobcrash/jobcrash/internal/storage/storekey"
)

// objects is the jobdata.Source of a store, where each item is an archive.
type objects struct {
	ctx     context.Context
	store   store.Store
	listed  map[archive.Item]store.Object
	staging string // where Stage put its copies

	// These say why bulk was left out: by the id of its part, and for the files, which parts share.
	partReasons map[string]string
	fileReason  string

	mu   sync.Mutex
	open map[archive.Item][]io.Closer
}

func (c *Catalog) source(ctx context.Context, a *Attempt) *objects {
	o := &objects{ctx: ctx, store: c.Store, listed: a.objects, partReasons: map[string]string{}, open: map[archive.Item][]io.Closer{}}
	for _, key := range slices.Sorted(maps.Keys(a.others)) {
		reason, part, ok := storekey.ParseLeftOutKey(key)
		if !ok || !slices.Contains(a.parts, archive.PartItem(part)) {
			continue
		}
		if reason != storekey.JobLimit {
			o.partReasons[part], o.fileReason = reason, reason
		} else if o.partReasons[part] == "" {
			o.partReasons[part] = reason
		}
	}
	return o
}

// leftOut returns the reason for which an item will never come, or "" if it may.
func (o *objects) leftOut(item archive.Item) string {
	switch kind, name := item.Kind(), item.Name(); {
	case kind == archive.KindCore:
		return o.partReasons[strings.TrimSuffix(name, path.Ext(name))]
	case kind == archive.KindMemory && o.partReasons[name] != storekey.JobLimit:
		return o.partReasons[name]
	case kind == archive.KindFile:
		return o.fileReason
	}
	return ""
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
	return errors.Join(lists.Map(items, func(item archive.Item) error { return jobdata.VerifyItem(o, item) })...)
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
