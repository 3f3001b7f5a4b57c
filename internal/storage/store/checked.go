package store

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/internal/base/config"
)

const (
	maxKeyLength  = 1024 // S3's limit
	maxNameLength = 255  // a file system's
)

// IsKey reports whether an object can have that key.
func IsKey(key string) bool {
	for name := range strings.SplitSeq(key, "/") {
		if !config.IsName(name) || len(name) > maxNameLength {
			return false
		}
	}
	return len(key) <= maxKeyLength
}

// IsPrefix reports whether some key could start with prefix.
func IsPrefix(prefix string) bool {
	return IsKey(prefix) || IsKey(prefix+"x")
}

func badKey(key string) error {
	return fmt.Errorf("bad store key %q: want names of letters, digits and . _ + - between single slashes, and not . or .. alone", key)
}

// checked refuses bad arguments, so that no back end sees one. It repeats the calls
// that fail with a Transient error, resumes a body that breaks with one, and sorts listings.
type checked struct {
	next    Store
	backoff backoff
}

// Checked gives a back end from another package the same checks and retries as those here.
func Checked(backend Store) Store { return checked{backend, defaultTuning().backoff} }

func (c checked) Put(ctx context.Context, key string, src io.ReaderAt, size int64, sha256 [32]byte) error {
	if !IsKey(key) {
		return badKey(key)
	}
	if size < 0 {
		return fmt.Errorf("put %s: negative size %d", key, size)
	}
	return c.backoff.do(ctx, func() error { return c.next.Put(ctx, key, src, size, sha256) })
}

func (c checked) Get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	if !IsKey(key) {
		return nil, badKey(key)
	}
	if offset < 0 || length < -1 || (length > 0 && offset+length < 0) {
		return nil, fmt.Errorf("get %s: bad range of %d bytes at %d", key, length, offset)
	}
	resumed := &resumingBody{checked: c, ctx: ctx, key: key, offset: offset, length: length}
	if err := c.backoff.do(ctx, resumed.connect); err != nil {
		return nil, err
	}
	return resumed, nil
}

func (c checked) List(ctx context.Context, prefix string) ([]Object, error) {
	objects, err := checkedList(ctx, c.backoff, prefix, c.next.List)
	slices.SortFunc(objects, func(a, b Object) int { return strings.Compare(a.Key, b.Key) })
	return objects, err
}

func (c checked) Folders(ctx context.Context, prefix string) ([]string, error) {
	if prefix != "" && !strings.HasSuffix(prefix, "/") {
		prefix += "/"
	}
	return checkedList(ctx, c.backoff, prefix, c.next.Folders)
}

func checkedList[T any](ctx context.Context, b backoff, prefix string, list func(context.Context, string) ([]T, error)) (found []T, err error) {
	if !IsPrefix(prefix) {
		return nil, badKey(prefix)
	}
	err = b.do(ctx, func() error {
		found, err = list(ctx, prefix)
		return err
	})
	return found, err
}

func (c checked) Delete(ctx context.Context, key string) error {
	if !IsKey(key) {
		return badKey(key)
	}
	return c.backoff.do(ctx, func() error { return c.next.Delete(ctx, key) })
}
