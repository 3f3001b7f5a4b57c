package archive

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"

	"github.com/klauspost/compress/zip"
)

// Reader reads an archive. It is safe for concurrent use.
type Reader struct {
	source  io.ReaderAt
	items   map[Item][]*storedEntry // notes are under ""
	omitted []Omission
}

// NewReader reads the directory and manifest of the archive in r.
func NewReader(r io.ReaderAt, size int64) (*Reader, error) {
	z, err := zip.NewReader(r, size)
	if errors.Is(err, zip.ErrFormat) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return nil, withoutDirectory(r)
	} else if err != nil {
		return nil, err
	}
	files, err := checkDirectory(z, size)
	if err != nil {
		return nil, err
	}
	m, err := readManifest(files[manifestName])
	if err != nil {
		return nil, err
	}
	delete(files, manifestName)
	a := &Reader{source: r, items: map[Item][]*storedEntry{}, omitted: m.Omitted}
	for _, e := range m.Entries {
		file := files[e.Name]
		if file == nil || file.UncompressedSize64 != e.Size {
			return nil, fmt.Errorf("%w: %q is missing or has another size", ErrDamaged, e.Name)
		}
		delete(files, e.Name)
		item, ok := splitEntry(e.Name)
		if !ok {
			return nil, fmt.Errorf("%w: an entry may not be named %q", ErrDamaged, e.Name)
		}
		a.items[item] = append(a.items[item], &storedEntry{entry: e, file: file})
	}
	for name := range files {
		return nil, fmt.Errorf("%w: %q was added to it", ErrDamaged, name)
	}
	return a, nil
}

// withoutDirectory tells a ZIP file that lost its end from any other file.
func withoutDirectory(r io.ReaderAt) error {
	var magic [4]byte
	if n, _ := r.ReadAt(magic[:], 0); string(magic[:n]) == "PK\x03\x04" {
		return fmt.Errorf("%w: its directory is missing or unreadable, so it was probably cut short", ErrDamaged)
	}
	return fmt.Errorf("%w: it is not a ZIP file", ErrNotArchive)
}

// checkDirectory refuses links and bombs before any entry is read.
func checkDirectory(z *zip.Reader, size int64) (map[string]*zip.File, error) {
	files := make(map[string]*zip.File, len(z.File))
	left := uint64(size)
	for _, f := range z.File {
		switch {
		case f.Mode()&fs.ModeSymlink != 0:
			return nil, fmt.Errorf("%w: %q is a link", ErrDamaged, f.Name)
		case files[f.Name] != nil:
			return nil, fmt.Errorf("%w: %q is in it twice", ErrDamaged, f.Name)
		case f.CompressedSize64 > left:
			return nil, fmt.Errorf("%w: its entries overlap or run past its end", ErrDamaged)
		case expandsTooMuch(f.UncompressedSize64, f.CompressedSize64):
			return nil, fmt.Errorf("%w: %q would expand more than %d-fold, like a decompression bomb",
				ErrLimit, f.Name, MaxExpansion)
		}
		left -= f.CompressedSize64
		files[f.Name] = f
	}
	return files, nil
}

func readManifest(f *zip.File) (*manifest, error) {
	if f == nil {
		return nil, fmt.Errorf("%w: it has no %s", ErrNotArchive, manifestName)
	}
	in, err := f.Open()
	var record []byte
	if err == nil {
		defer in.Close()
		record, err = io.ReadAll(io.LimitReader(in, MaxRecordSize+1))
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %s: %w", ErrDamaged, manifestName, err)
	}
	// The version is read alone: a newer format may give the rest another shape.
	var version struct {
		Format int `codec:"format"`
	}
	if err := decode(record, &version); err != nil {
		return nil, err
	}
	if version.Format > FormatVersion {
		return nil, fmt.Errorf("%w: it has format %d and this one reads up to %d; upgrade jobcrash",
			ErrNewerFormat, version.Format, FormatVersion)
	}
	m := new(manifest)
	return m, decode(record, m)
}

// Items lists the archive's items, sorted.
func (r *Reader) Items() []Item {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.items)), func(i Item) bool { return i == "" })
}

// Omitted lists what the archive's writer knowingly left out.
func (r *Reader) Omitted() []Omission { return r.omitted }

// Find makes a Reader the Finder of its own items.
func (r *Reader) Find(item Item) (*Reader, error) {
	if _, err := r.entriesOf(item); err != nil {
		return nil, err
	}
	return r, nil
}

// Size returns how many bytes an item takes in the archive.
func (r *Reader) Size(item Item) (n int64) {
	for _, e := range r.items[item] {
		n += int64(e.file.CompressedSize64)
	}
	return n
}

// ReadPart decodes a part. Every index in the result is within its table.
func (r *Reader) ReadPart(item Item) (*Part, error) {
	e, err := r.entry(item, leafPart)
	if err != nil {
		return nil, err
	}
	p := new(Part)
	if err := e.decode(p); err != nil {
		return nil, err
	}
	if err := p.check(); err != nil {
		return nil, e.damaged(err)
	}
	p.ID = item.Name()
	return p, nil
}

// ReadFile writes a file's content to w. It is verified only once all of it is
// written, so discard w on an error.
func (r *Reader) ReadFile(item Item, w io.Writer) error {
	e, err := r.entry(item, leafContent)
	if err != nil {
		return err
	}
	if FileItem(e.SHA256) != item {
		return e.damaged(errors.New("it is not the file that it is named after"))
	}
	return e.copy(w, io.Discard)
}

// Verify checks every entry against its digest, and reports all that differ.
func (r *Reader) Verify() error {
	var errs []error
	for _, item := range slices.Sorted(maps.Keys(r.items)) {
		for _, e := range r.items[item] {
			errs = append(errs, e.check(io.Discard))
		}
	}
	return errors.Join(errs...)
}

func (r *Reader) entriesOf(item Item) ([]*storedEntry, error) {
	if entries := r.items[item]; item != "" && entries != nil {
		return entries, nil
	}
	return nil, fmt.Errorf("%s is not in the archive: %w", item, fs.ErrNotExist)
}

func (r *Reader) entry(item Item, leaf string) (*storedEntry, error) {
	entries, err := r.entriesOf(item)
	if err != nil {
		return nil, err
	}
	for _, e := range entries {
		if e.Name == item.entry(leaf) {
			return e, nil
		}
	}
	return nil, fmt.Errorf("%w: %s has no %s", ErrDamaged, item, leaf)
}
