package archive

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"

	"github.com/jobcrash/jobcrash/internal/base/lists"
)

// Reader reads an archive, and is safe for concurrent use. Everything read is checked against its
// digest and against the limits in this package, but its text remains whatever the job's user made
// it.
type Reader struct {
	items   map[Item][]*storedEntry // notes are under ""
	omitted []Omission
	format  int
}

// newReader reads the manifest, and asks find once for each entry that it lists.
func newReader(find func(name string) (*member, error)) (*Reader, error) {
	first, err := find(manifestName)
	if err != nil {
		return nil, err
	}
	m, err := readManifest(first)
	if err != nil {
		return nil, err
	}
	a := &Reader{items: map[Item][]*storedEntry{}, omitted: m.Omitted, format: m.Format}
	var missing []string
	listed := make(map[string]bool, len(m.Entries))
	for _, e := range m.Entries {
		item, ok := splitEntry(e.Name)
		if !ok || listed[e.Name] {
			return nil, fmt.Errorf("%w: an entry may not be named %q", ErrDamaged, e.Name)
		}
		listed[e.Name] = true
		file, err := find(e.Name)
		if errors.Is(err, fs.ErrNotExist) {
			missing = append(missing, e.Name)
			continue
		} else if err != nil {
			return nil, err
		}
		if file.size != e.Size {
			return nil, fmt.Errorf("%w: %q has another size: %d bytes, not %d", ErrDamaged, e.Name, file.size, e.Size)
		}
		a.items[item] = append(a.items[item], &storedEntry{entry: e, file: file})
	}
	if missing != nil {
		return nil, missingEntries(missing, len(m.Entries))
	}
	return a, nil
}

func missingEntries(names []string, of int) error {
	err := fmt.Errorf("%w: %q is missing (%d of %d entries are absent)", ErrDamaged, names[0], len(names), of)
	if path.Base(names[0]) == leafPart {
		return fmt.Errorf("%w; unzip skips entries that are compressed with zstd, so use the original file", err)
	}
	return err
}

func readManifest(f *member) (*manifest, error) {
	raw, err := f.raw()
	if err != nil {
		return nil, err
	}
	in, err := decompress(f.method, raw, f.size)
	var record []byte
	if err == nil {
		defer in.Close()
		record, err = io.ReadAll(io.LimitReader(in, MaxRecordSize+1))
	}
	if f.zipped != nil && err == nil && crc32.ChecksumIEEE(record) != f.zipped.CRC32 {
		err = errors.New("wrong checksum") // the manifest has no SHA-256 of its own
	}
	if err != nil {
		return nil, damaged(manifestName, err)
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
	if item == "" || r.items[item] == nil {
		return nil, fmt.Errorf("%s is not in the archive: %w", item, fs.ErrNotExist)
	}
	return r, nil
}

// Size returns how many bytes an item takes in the archive.
func (r *Reader) Size(item Item) (n int64) {
	for _, e := range r.items[item] {
		n += int64(e.file.stored)
	}
	return n
}

// ReadPart decodes a part. Every index in the result is within its table.
func (r *Reader) ReadPart(item Item) (*Part, error) {
	e, err := findEntry(r, item, leafPart)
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
	e, err := findEntry(r, item, leafContent)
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
			errs = append(errs, e.copy(io.Discard, io.Discard))
		}
	}
	return errors.Join(errs...)
}

// findEntry returns one of an item's entries, from the archive that holds the item.
func findEntry(f Finder, item Item, leaf string) (*storedEntry, error) {
	r, err := f.Find(item)
	if err == nil {
		_, err = r.Find(item) // a store's object may not hold the item that it is named after
	}
	if err != nil {
		return nil, err
	}
	if e := lists.Find(r.items[item], func(e *storedEntry) bool { return e.Name == item.entry(leaf) }); e != nil {
		return e, nil
	}
	return nil, fmt.Errorf("%w: %s has no %s", ErrDamaged, item, leaf)
}
