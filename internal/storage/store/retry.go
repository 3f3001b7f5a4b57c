package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"time"
)

// transientError is an error after which another attempt may succeed.
type transientError struct{ error }

func (e transientError) Unwrap() error { return e.error }

// Transient marks an error after which another attempt may succeed.
func Transient(err error) error { return transientError{err} }

// backoff says how failed attempts are repeated.
type backoff struct {
	first time.Duration // the first pause; each next one doubles
	// timeout runs from the first failure, so that a long transfer that breaks gets another attempt
	// too.
	timeout time.Duration
}

// do repeats attempt while it fails with a transientError. Its own error is
// never one, so nested calls do not multiply.
func (b backoff) do(ctx context.Context, attempt func() error) error {
	var deadline time.Time
	for attempts, pause := 1, b.first; ctx.Err() == nil; attempts, pause = attempts+1, 2*pause {
		err := attempt()
		transient, ok := errors.AsType[transientError](err)
		switch {
		case !ok:
			return err
		case ctx.Err() != nil:
			return ctx.Err()
		case attempts == 1:
			deadline = time.Now().Add(b.timeout)
		case time.Now().After(deadline):
			return fmt.Errorf("%w after %d attempts: %w", ErrUnavailable, attempts, transient.error)
		}
		// The jitter keeps the nodes of one job from coming back in step.
		select {
		case <-ctx.Done():
		case <-time.After(min(pause/2+rand.N(pause), time.Until(deadline))):
		}
	}
	return ctx.Err()
}

// resumingBody asks for the rest of a range when its connection breaks.
type resumingBody struct {
	checked
	ctx            context.Context
	key            string
	offset, length int64 // of what is still to be read
	version        string
	current        io.ReadCloser // nil between connections
	err            error         // ends all reading
}

func (r *resumingBody) connect() error {
	next, err := r.next.Get(r.ctx, r.key, r.offset, r.length)
	if err != nil {
		return err
	}
	if b, ok := next.(body); ok {
		if r.version != "" && r.version != b.version {
			_ = next.Close()
			return fmt.Errorf("get %s: the object was replaced while it was being read", r.key)
		}
		r.version = b.version
	}
	r.current = next
	return nil
}

func (r *resumingBody) Read(p []byte) (n int, err error) {
	if r.err != nil {
		return 0, r.err
	}
	r.err = r.backoff.do(r.ctx, func() error {
		n, err = r.readOnce(p)
		return err
	})
	return n, r.err
}

func (r *resumingBody) readOnce(p []byte) (int, error) {
	if r.current == nil {
		if err := r.connect(); err != nil {
			return 0, err
		}
	}
	n, err := r.current.Read(p)
	r.offset += int64(n)
	if r.length >= 0 {
		r.length -= int64(n)
	}
	if _, broken := errors.AsType[transientError](err); broken {
		_ = r.current.Close()
		r.current = nil
		if n > 0 {
			return n, nil // the next Read reconnects
		}
	}
	return n, err
}

func (r *resumingBody) Close() error {
	current := r.current
	r.current, r.err = nil, fs.ErrClosed
	if current == nil {
		return nil
	}
	return current.Close()
}
