package archive

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"io"
	"math"

	"github.com/klauspost/compress/zip"
)

// Writer writes an archive in one pass. After an error the output is useless.
type Writer struct {
	zip      *zip.Writer
	manifest manifest
	items    map[Item]bool
}

// NewWriter starts an archive on w.
func NewWriter(w io.Writer) *Writer {
	z := zip.NewWriter(w)
	z.RegisterCompressor(zip.Deflate, newCompressor)
	return &Writer{zip: z, manifest: manifest{Format: firstFormat}, items: map[Item]bool{}}
}

// WritePart adds a part.
func (w *Writer) WritePart(p *Part) error {
	if p.Packed != nil {
		if copied, err := w.copyPacked(p); copied || err != nil {
			return err
		}
	}
	record, err := EncodePart(p)
	if err != nil {
		return err
	}
	return w.WritePartRecord(p.ID, bytes.NewReader(record))
}

// WritePartRecord adds a part that EncodePart encoded, without looking into it.
func (w *Writer) WritePartRecord(id string, record io.Reader) error {
	item := PartItem(id)
	if err := w.claim(item); err != nil {
		return err
	}
	return w.write(item.entry(leafPart), zip.Deflate, record)
}

// WriteFile adds a file under the name that FileItem gave it, and fails if that
// is not the name of this content.
func (w *Writer) WriteFile(item Item, content io.Reader) error {
	if err := w.claim(item); err != nil {
		return err
	}
	if err := w.write(item.entry(leafContent), zip.Deflate, content); err != nil {
		return err
	}
	if written := w.manifest.Entries[len(w.manifest.Entries)-1]; FileItem(written.SHA256) != item {
		return fmt.Errorf("%s: the content has another digest", item)
	}
	return nil
}

// WriteNote adds a text at the top of the archive.
func (w *Writer) WriteNote(name string, text []byte) error {
	if item, ok := splitEntry(name); !ok || item != "" || name == manifestName {
		return fmt.Errorf("%q cannot name a note", name)
	}
	return w.write(name, zip.Deflate, bytes.NewReader(text))
}

// maxOmissions keeps the manifest of a job with a million cores within a record's limits.
const maxOmissions = 1 << 18

// Omit records that an item is left out on purpose, or could not be had. Of those
// beyond maxOmissions, a reader sees only that they are absent.
func (w *Writer) Omit(item Item, reason string) {
	if len(w.manifest.Omitted) < maxOmissions {
		w.manifest.Omitted = append(w.manifest.Omitted, Omission{Item: item, Reason: reason})
	}
}

// Copy adds an item of another archive, and checks it against its digests on the
// way. It compresses again only what is not stored as this package writes it.
func (w *Writer) Copy(from *Reader, item Item) error {
	_, err := from.Find(item)
	if err != nil {
		return err
	}
	if err := w.claim(item); err != nil {
		return err
	}
	for _, e := range from.items[item] {
		method := zip.Deflate
		if e.Name == item.entry(leafBlocks) {
			method = zip.Store
			w.manifest.Format = max(w.manifest.Format, from.format) // only cores differ between the formats
		}
		if e.file.zipped != nil && e.file.method == method {
			err = w.copyRaw(e, e.file.zipped)
		} else {
			err = w.stream(e.Name, method, func(out io.Writer) error { return e.copy(out, io.Discard) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) copyRaw(e *storedEntry, f *zip.File) error {
	header := normalizeHeader(&zip.FileHeader{
		Name: e.Name, Method: f.Method, CRC32: f.CRC32, CompressedSize64: f.CompressedSize64, UncompressedSize64: f.UncompressedSize64,
	})
	// Tools that read a ZIP file from its start need the size of a stored entry ahead
	// of it. The header that is written there has no room for one of 4 GiB.
	if max(f.CompressedSize64, f.UncompressedSize64) >= math.MaxUint32 {
		const sizesFollow = 8
		header.Flags = sizesFollow
	}
	out, err := w.zip.CreateRaw(header)
	if err != nil {
		return err
	}
	w.manifest.Entries = append(w.manifest.Entries, e.entry)
	return e.copy(io.Discard, out)
}

// Close writes the manifest. It does not close the underlying writer.
func (w *Writer) Close() error {
	record, err := encode(&w.manifest)
	if err != nil {
		return err
	}
	size := uint64(len(record))
	out, err := w.zip.CreateRaw(normalizeHeader(&zip.FileHeader{
		Name: manifestName, CRC32: crc32.ChecksumIEEE(record), CompressedSize64: size, UncompressedSize64: size,
	}))
	if err != nil {
		return err
	}
	if _, err := out.Write(record); err != nil {
		return err
	}
	return w.zip.Close()
}

func (w *Writer) claim(item Item) error {
	if !item.Valid() {
		return fmt.Errorf("%q cannot name an item", item)
	}
	if w.items[item] {
		return fmt.Errorf("%s is in the archive already", item)
	}
	w.items[item] = true
	return nil
}

func (w *Writer) write(name string, method uint16, content io.Reader) error {
	return w.stream(name, method, func(out io.Writer) error {
		_, err := io.Copy(out, content)
		return err
	})
}

// stream adds the entry that fill writes.
func (w *Writer) stream(name string, method uint16, fill func(io.Writer) error) error {
	out, err := w.zip.CreateHeader(normalizeHeader(&zip.FileHeader{Name: name, Method: method}))
	if err != nil {
		return err
	}
	digest := sha256.New()
	counted := &countingWriter{w: io.MultiWriter(out, digest)}
	if err := fill(counted); err != nil {
		return err
	}
	w.manifest.Entries = append(w.manifest.Entries, entry{Name: name, Size: counted.n, SHA256: digest.Sum(nil)})
	return nil
}

// normalizeHeader gives every entry the same mode and date, so that the same content
// makes the same archive on every node.
func normalizeHeader(h *zip.FileHeader) *zip.FileHeader {
	const version = 20 // of ZIP, the first with deflate
	h.CreatorVersion, h.ReaderVersion = version, version
	h.SetMode(0o600)
	h.ModifiedDate = 1<<5 | 1 //nolint:staticcheck // 1980-01-01; Modified would add an extra field
	return h
}

type countingWriter struct {
	w io.Writer
	n uint64
}

func (c *countingWriter) Write(p []byte) (int, error) {
	n, err := c.w.Write(p)
	c.n += uint64(n)
	return n, err
}
