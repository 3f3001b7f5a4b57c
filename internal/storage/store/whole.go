package store

import (
	"context"
	"time"

	"github.com/jobcrash/jobcrash/internal/base/config"
)

// Whole is a Store for those that look after all of it: the gateway and prune.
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
	return &Whole{checked{b, t.backoff}, b}, nil
}

// Walk is List without the memory: it visits each object, those of one folder in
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
