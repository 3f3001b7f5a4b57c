package archive

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zip"
)

// storedEntry is a ZIP entry with what the manifest says of it.
type storedEntry struct {
	entry
	file *zip.File
}

// copy writes the entry's content to content and its compressed bytes to raw. It
// returns nil only if all of it was as the manifest says.
func (e *storedEntry) copy(content, raw io.Writer) error {
	source, err := e.file.OpenRaw()
	if errors.Is(err, zip.ErrFormat) {
		return e.damaged(err)
	} else if err != nil {
		return err
	}
	// Failures to read or write are kept apart from those of the decompressor,
	// which alone mean damage.
	in := &watchedReader{r: io.TeeReader(source, raw)}
	buffered := bufio.NewReaderSize(in, int(min(e.file.CompressedSize64, 1<<20)))
	plain, err := decompress(e.file.Method, buffered)
	if err != nil {
		return e.damaged(err)
	}
	defer plain.Close()
	digest := sha256.New()
	decoded := &watchedReader{r: io.LimitReader(plain, int64(e.Size)+1)}
	n, err := io.Copy(io.MultiWriter(content, digest), decoded)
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

// check verifies the entry, writing its compressed bytes to raw.
func (e *storedEntry) check(raw io.Writer) error { return e.copy(io.Discard, raw) }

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

func (e *storedEntry) damaged(cause error) error {
	return fmt.Errorf("%w: %s: %w", ErrDamaged, e.Name, cause)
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
