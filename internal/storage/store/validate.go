package store

import (
	"context"
	"fmt"
	"io"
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

// validating refuses bad arguments, so that no back end sees one.
type validating struct{ next Store }

func (v validating) Put(ctx context.Context, key string, src io.ReaderAt, size int64, sha256 [32]byte) error {
	if !IsKey(key) {
		return badKey(key)
	}
	if size < 0 {
		return fmt.Errorf("put %s: negative size %d", key, size)
	}
	return v.next.Put(ctx, key, src, size, sha256)
}

func (v validating) Get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	if !IsKey(key) {
		return nil, badKey(key)
	}
	if offset < 0 || length < -1 || (length > 0 && offset+length < 0) {
		return nil, fmt.Errorf("get %s: bad range of %d bytes at %d", key, length, offset)
	}
	return v.next.Get(ctx, key, offset, length)
}

func (v validating) List(ctx context.Context, prefix string) ([]Object, error) {
	if !IsPrefix(prefix) {
		return nil, badKey(prefix)
	}
	return v.next.List(ctx, prefix)
}

func (v validating) Folders(ctx context.Context, prefix string) ([]string, error) {
	if prefix != "" && !strings.HasSuffix(prefix, "/") {
		prefix += "/"
	}
	if !IsPrefix(prefix) {
		return nil, badKey(prefix)
	}
	return v.next.Folders(ctx, prefix)
}

func (v validating) Delete(ctx context.Context, key string) error {
	if !IsKey(key) {
		return badKey(key)
	}
	return v.next.Delete(ctx, key)
}
