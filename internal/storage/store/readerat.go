package store

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"
)

const (
	// tailSize covers a ZIP file's end record, and most parts' whole directory.
	tailSize = 256 << 10
	// maxSkip is about what arrives in the time that a new request takes.
	maxSkip        = 256 << 10
	maxIdleStreams = 8
)

// ReaderAt reads a stored ZIP file with few requests: it caches the tail, and
// serves each run of sequential reads from one Get. It is safe for concurrent
// use, and concurrent reads proceed in parallel.
type ReaderAt struct {
	ctx       context.Context
	cancel    context.CancelCauseFunc
	store     Store
	object    Object
	tailStart int64

	tailLock sync.Mutex
	tail     []byte

	idleLock sync.Mutex
	idle     []*stream // least recently used first
}

// stream is an open Get that runs from offset to the tail.
type stream struct {
	io.ReadCloser
	offset int64
}

// NewReaderAt returns a reader of o, which the caller closes.
func NewReaderAt(ctx context.Context, s Store, o Object) *ReaderAt {
	ctx, cancel := context.WithCancelCause(ctx)
	return &ReaderAt{ctx: ctx, cancel: cancel, store: s, object: o, tailStart: max(o.Size-tailSize, 0)}
}

// ReadAt implements io.ReaderAt.
func (r *ReaderAt) ReadAt(p []byte, offset int64) (n int, err error) {
	switch {
	case r.ctx.Err() != nil:
		return 0, context.Cause(r.ctx)
	case offset < 0:
		return 0, fmt.Errorf("read %s: negative offset %d", r.object.Key, offset)
	case offset >= r.object.Size:
		return 0, io.EOF
	case len(p) == 0:
		return 0, nil
	}
	if offset < r.tailStart {
		n, err = r.readStream(p[:min(int64(len(p)), r.tailStart-offset)], offset)
		if err != nil || n == len(p) {
			return n, err
		}
	}
	tail, err := r.loadTail()
	if err != nil {
		return n, err
	}
	if n += copy(p[n:], tail[offset+int64(n)-r.tailStart:]); n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func (r *ReaderAt) loadTail() ([]byte, error) {
	r.tailLock.Lock()
	defer r.tailLock.Unlock()
	if r.tail != nil {
		return r.tail, nil
	}
	tail := make([]byte, r.object.Size-r.tailStart)
	src, err := r.store.Get(r.ctx, r.object.Key, r.tailStart, int64(len(tail)))
	if err != nil {
		return nil, err
	}
	defer src.Close()
	if _, err := io.ReadFull(src, tail); err != nil {
		return nil, err
	}
	r.tail = tail
	return tail, nil
}

func (r *ReaderAt) readStream(p []byte, offset int64) (n int, err error) {
	s := r.takeStream(offset)
	if s == nil {
		src, err := r.store.Get(r.ctx, r.object.Key, offset, r.tailStart-offset)
		if err != nil {
			return 0, err
		}
		s = &stream{src, offset}
	}
	if offset > s.offset {
		_, err = io.CopyN(io.Discard, s, offset-s.offset)
	}
	if err == nil {
		n, err = io.ReadFull(s, p)
	}
	s.offset = offset + int64(n)
	if err != nil || s.offset == r.tailStart {
		_ = s.Close()
	} else {
		r.keepStream(s)
	}
	return n, err
}

// takeStream returns the idle stream that is nearest before offset, or nil.
func (r *ReaderAt) takeStream(offset int64) *stream {
	r.idleLock.Lock()
	defer r.idleLock.Unlock()
	var best *stream
	for _, s := range r.idle {
		if s.offset <= offset && offset-s.offset <= maxSkip && (best == nil || s.offset > best.offset) {
			best = s
		}
	}
	r.idle = slices.DeleteFunc(r.idle, func(s *stream) bool { return s == best })
	return best
}

func (r *ReaderAt) keepStream(s *stream) {
	r.idleLock.Lock()
	defer r.idleLock.Unlock()
	if r.ctx.Err() != nil {
		_ = s.Close()
		return
	}
	if len(r.idle) == maxIdleStreams {
		_ = r.idle[0].Close()
		r.idle = slices.Delete(r.idle, 0, 1)
	}
	r.idle = append(r.idle, s)
}

// Close ends the open requests. Later reads fail with fs.ErrClosed.
func (r *ReaderAt) Close() error {
	r.cancel(fs.ErrClosed)
	r.idleLock.Lock()
	defer r.idleLock.Unlock()
	for _, s := range r.idle {
		_ = s.Close() // nothing was written, so nothing can be lost
	}
	r.idle = nil
	return nil
}
