package catalog

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/storage/store"
)

// An object is downloaded in ranges of this size, this many at a time.
const (
	rangeSize = 16 << 20
	streams   = 8
)

// stagedPath names the local copy of one version of an object. The object's bytes are followed by
// one byte for each range, which is 1 once that range has been downloaded.
func stagedPath(dir string, o store.Object) string {
	return filepath.Join(dir, fmt.Sprintf("%.16x", sha256.Sum256(fmt.Append(nil, o.Key, " ", o.Size, " ", o.Modified.Unix()))))
}

// Stage downloads items into dir, but for the ranges that an earlier call left
// there. Find then reads the copies.
func (o *objects) Stage(dir string, items []archive.Item, progress func(bytes int64)) error {
	group, ctx := errgroup.WithContext(o.ctx)
	group.SetLimit(streams)
	for _, item := range items {
		object := o.listed[item]
		for start := int64(0); start < object.Size && ctx.Err() == nil; start += rangeSize {
			group.Go(func() error {
				defer progress(min(rangeSize, object.Size-start))
				return o.download(ctx, stagedPath(dir, object), object, start)
			})
		}
	}
	if err := cmp.Or(group.Wait(), o.ctx.Err()); err != nil {
		return cmp.Or(context.Cause(o.ctx), err)
	}
	o.staging = dir
	return nil
}

func (o *objects) download(ctx context.Context, path string, object store.Object, start int64) (err error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	mark, done := object.Size+start/rangeSize, []byte{0}
	if _, err := f.ReadAt(done, mark); err == nil && done[0] == 1 {
		return nil
	}
	body, err := o.store.Get(ctx, object.Key, start, min(rangeSize, object.Size-start))
	if err != nil {
		return err
	}
	defer body.Close()
	if _, err := io.Copy(io.NewOffsetWriter(f, start), body); err != nil {
		return err
	}
	_, err = f.WriteAt([]byte{1}, mark)
	return err
}

// Release ends the reading of an item, and deletes its copy.
func (o *objects) Release(item archive.Item) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, c := range o.open[item] {
		c.Close()
	}
	delete(o.open, item)
	if o.staging != "" {
		_ = os.Remove(stagedPath(o.staging, o.listed[item])) // if this fails, it is removed with its folder
	}
}
