// Package store keeps sealed parts in an S3 bucket or a shared directory, behind
// one interface. An object appears whole and with its checksum verified, or not
// at all.
package store

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/jobcrash/jobcrash/internal/base/config"
)

// ErrUnavailable marks a failure that outlasted the retries and may pass later,
// as opposed to a refusal.
var ErrUnavailable = errors.New("the store is unavailable")

// Object describes one stored object.
type Object struct {
	Key      string
	Size     int64
	Modified time.Time
}

// Store holds objects under keys: names of letters, digits and . _ + - joined
// by single slashes. It is safe for concurrent use.
//
// A missing bucket or store directory is an error that does not match
// fs.ErrNotExist, so that it never passes for a missing job.
type Store interface {
	// Put stores the first size bytes of src, replacing any object at key. It
	// changes nothing if src is shorter or the bytes do not have that SHA-256.
	// It needs no right to read.
	Put(ctx context.Context, key string, src io.ReaderAt, size int64, sha256 [32]byte) error

	// Get reads length bytes from offset, or to the end if length is -1. A
	// missing object is fs.ErrNotExist. A range past the end is an error, and so
	// is a body that ends early.
	Get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error)

	// List returns the objects whose keys start with prefix, sorted by key,
	// without those in folders that the caller may not read.
	List(ctx context.Context, prefix string) ([]Object, error)

	// Folders returns the sorted names of the folders directly inside the
	// folder prefix, whose last slash is optional.
	Folders(ctx context.Context, prefix string) ([]string, error)

	// Delete removes an object. A missing one is not an error.
	Delete(ctx context.Context, key string) error
}

// Open returns the store that cfg names. It sends nothing over the network.
func Open(cfg *config.Config) (Store, error) {
	whole, err := OpenWhole(cfg)
	if err != nil {
		return nil, err
	}
	return whole.Store, nil
}

func defaultTuning() tuning {
	return tuning{
		// Two connection attempts that get no answer take about 10 s.
		dialTimeout: 5 * time.Second,
		backoff:     backoff{first: 100 * time.Millisecond, patience: 5 * time.Second},
		idleTimeout: 20 * time.Second,
		partSize:    64 << 20,
	}
}

// tuning holds the sizes and times that tests shrink.
type tuning struct {
	dialTimeout time.Duration
	idleTimeout time.Duration
	backoff     backoff
	partSize    int64
}
