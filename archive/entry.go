package archive

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/klauspost/compress/zip"
)

// member is the bytes of an entry where they lie: in a ZIP file, or unpacked in a folder.
type member struct {
	source       io.ReaderAt // the whole ZIP file, or the unpacked one
	zipped       *zip.File   // nil if it is unpacked
	method       uint16
	stored, size uint64 // its length as it is stored, and that of the content
}

// raw returns the bytes as they are stored, compressed by method.
func (m *member) raw() (*io.SectionReader, error) {
	if m.zipped == nil {
		return io.NewSectionReader(m.source, 0, int64(m.stored)), nil
	}
	start, err := m.zipped.DataOffset()
	if isBadZip(err) {
		return nil, damaged(m.zipped.Name, err)
	} else if err != nil {
		return nil, err
	}
	return io.NewSectionReader(m.source, start, int64(m.stored)), nil
}

// storedEntry is a member with what the manifest says of it.
type storedEntry struct {
	entry
	file *member

	mu       sync.Mutex
	inflated *os.File // it is unlinked, and the garbage collector closes it
}

type copyBuffer struct {
	stored *bufio.Reader
	plain  []byte
}

var copyBuffers = sync.Pool{New: func() any { return &copyBuffer{bufio.NewReaderSize(nil, 256<<10), make([]byte, 32<<10)} }}

// copy writes the entry's content to content and its compressed bytes to raw. It
// returns nil only if all of it was as the manifest says.
func (e *storedEntry) copy(content, raw io.Writer) error {
	source, err := e.file.raw()
	if err != nil {
		return err
	}
	// Failures to read or write are kept apart from those of the decompressor,
	// which alone mean damage.
	in := &watchedReader{r: io.TeeReader(source, raw)}
	b := copyBuffers.Get().(*copyBuffer)
	defer copyBuffers.Put(b)
	buffered := b.stored
	buffered.Reset(in)
	plain, err := decompress(e.file.method, buffered, e.Size)
	if err != nil {
		return e.damaged(err)
	}
	defer plain.Close()
	digest := sha256.New()
	decoded := &watchedReader{r: io.LimitReader(plain, int64(e.Size)+1)}
	n, err := io.CopyBuffer(io.MultiWriter(content, digest), decoded, b.plain)
	switch {
	case in.err != nil:
		return in.err
	case decoded.err != nil:
		return e.damaged(decoded.err)
	case err != nil:
		return err
	case uint64(n) != e.Size || !bytes.Equal(digest.Sum(nil), e.SHA256):
		return e.damaged(errors.New("its SHA-256 is not the one recorded"))
	}
	_, err = io.Copy(io.Discard, buffered)
	return err
}

func (e *storedEntry) decode(v any) error {
	if e.Size > MaxRecordSize {
		return fmt.Errorf("%w: %s has %d bytes; the most is %d", ErrLimit, e.Name, e.Size, MaxRecordSize)
	}
	record := bytes.NewBuffer(make([]byte, 0, e.Size))
	if err := e.copy(record, io.Discard); err != nil {
		return err
	}
	if err := decode(record.Bytes(), v); err != nil {
		return fmt.Errorf("%s: %w", e.Name, err)
	}
	return nil
}

// section gives the content at any offset, unverified. If a tool has compressed
// the entry, that takes a temporary copy.
func (e *storedEntry) section() (*io.SectionReader, error) {
	if e.file.method == zip.Store {
		return e.file.raw()
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.inflated == nil {
		f, err := os.CreateTemp("", "jobcrash-")
		if err == nil {
			err = os.Remove(f.Name())
		}
		if err == nil {
			err = e.copy(f, io.Discard)
		}
		// What lies before the damage is as good as in a stored entry.
		if err != nil && !errors.Is(err, ErrDamaged) {
			f.Close()
			return nil, fmt.Errorf("%s was zipped again, and cannot be unpacked into TMPDIR: %w", e.Name, err)
		}
		e.inflated = f
	}
	return io.NewSectionReader(e.inflated, 0, int64(e.Size)), nil
}

func (e *storedEntry) damaged(cause error) error { return damaged(e.Name, cause) }

func damaged(name string, cause error) error {
	return fmt.Errorf("%w: %s: %w", ErrDamaged, name, cause)
}

// watchedReader remembers why reading failed.
type watchedReader struct {
	r   io.Reader
	err error
}

func (w *watchedReader) Read(p []byte) (int, error) {
	n, err := w.r.Read(p)
	if err != nil && err != io.EOF {
		w.err = err
	}
	return n, err
}
