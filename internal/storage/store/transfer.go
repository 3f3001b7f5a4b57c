package store

import (
	"context"
	"errors"
	"fmt"
	"hash"
	"io"
)

var errShort = fmt.Errorf("the data is shorter than expected: %w", io.ErrUnexpectedEOF)

// exactReader yields remaining bytes or an error, and stops when ctx ends.
type exactReader struct {
	ctx       context.Context
	src       io.Reader
	remaining int64
}

func (r *exactReader) Read(p []byte) (int, error) {
	if r.remaining == 0 {
		return 0, io.EOF
	}
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := r.src.Read(p[:min(int64(len(p)), r.remaining)])
	r.remaining -= int64(n)
	switch {
	case r.remaining == 0:
		return n, nil
	case err == io.EOF:
		return n, errShort
	}
	return n, err
}

// copySection writes exactly size bytes of src, from offset, to dst.
func copySection(ctx context.Context, dst io.Writer, src io.ReaderAt, offset, size int64) error {
	// Parallel file systems are slow with io.Copy's 32 KiB.
	buffer := make([]byte, min(size+1, 1<<20))
	_, err := io.CopyBuffer(dst, &exactReader{ctx, io.NewSectionReader(src, offset, size), size}, buffer)
	return err
}

var errChecksum = errors.New("the data does not match its SHA-256")

func checkSum(h hash.Hash, want [32]byte) error {
	if got := [32]byte(h.Sum(nil)); got != want {
		return fmt.Errorf("%w: got %x, want %x", errChecksum, got, want)
	}
	return nil
}

// rangeLength returns how many bytes a Get yields of an object of that size.
func rangeLength(offset, length, size int64) (int64, error) {
	if end := offset + max(length, 0); end > size {
		return 0, fmt.Errorf("the object has %d bytes, not %d: %w", size, end, io.ErrUnexpectedEOF)
	}
	if length < 0 {
		return size - offset, nil
	}
	return length, nil
}

// body is what a back end's Get returns.
type body struct {
	io.Reader
	io.Closer
	version string // changes when the object is replaced
}

// MapErrors passes each failure to read a response through explain, which may mark it as Transient.
func MapErrors(response io.ReadCloser, explain func(error) error) io.ReadCloser {
	return explainedBody{response, explain}
}

type explainedBody struct {
	io.ReadCloser
	explain func(error) error
}

func (b explainedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && err != io.EOF {
		err = b.explain(err)
	}
	return n, err
}
