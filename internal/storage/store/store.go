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

// ErrDenied marks a request that the bucket's policy does not allow.
var ErrDenied = errors.New("the store's policy denies it")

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
	// It needs no right to read. A part also gets its storekey.Entry.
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
		backoff:     backoff{first: 100 * time.Millisecond, timeout: 5 * time.Second},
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

// Whole is a Store that can also walk all its objects and clear away unfinished uploads, as the
// gateway and prune need.
type Whole struct {
	Store
	backend backend
}

// Upload is a Put that has not finished: a multipart upload, or a temporary file.
type Upload struct {
	Key string
	// Since is when it began or, for a file, was last written.
	Since time.Time

	id string
}

type backend interface {
	Store
	walk(ctx context.Context, prefix string, visit func(Object) error) error
	uploads(ctx context.Context) ([]Upload, error)
	discard(ctx context.Context, u Upload) error
}

// OpenWhole is Open for a Whole.
func OpenWhole(cfg *config.Config) (*Whole, error) { return openWhole(cfg, defaultTuning()) }

func openWhole(cfg *config.Config, t tuning) (*Whole, error) {
	location, err := config.ParseLocation(cfg.Store)
	if err != nil {
		return nil, err
	}
	var b backend = fileStore{location.Dir}
	if location.Bucket != "" {
		if b, err = openS3(cfg.S3, location, t); err != nil {
			return nil, err
		}
	}
	return &Whole{calendared{checked{b, t.backoff}}, b}, nil
}

// Walk is List without holding the listing in memory. It visits each object, those of one folder in
// a row but otherwise in no stated order, and stops at visit's first error.
func (w *Whole) Walk(ctx context.Context, prefix string, visit func(Object) error) error {
	if !IsPrefix(prefix) {
		return badKey(prefix)
	}
	return w.backend.walk(ctx, prefix, visit)
}

// Uploads returns those that are under way, or were abandoned.
func (w *Whole) Uploads(ctx context.Context) ([]Upload, error) { return w.backend.uploads(ctx) }

// Discard frees what an upload holds. One that is gone is not an error.
func (w *Whole) Discard(ctx context.Context, u Upload) error { return w.backend.discard(ctx, u) }
