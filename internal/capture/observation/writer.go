package observation

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// leastWaste is how much of the file may be dead before it is worth rewriting.
const leastWaste = 256 << 10

// Writer appends to a recording, and rewrites it when more than half is dead.
type Writer struct {
	path      string
	file      *os.File
	records   index
	end, live int64
	buffer    []byte
}

// Create opens the recording in a job's directory. It continues one that an
// earlier recorder left for the same user, and returns its entries by owner.
func Create(jobDir string, origin Origin) (*Writer, map[uint64]*Entry, error) {
	w := &Writer{path: filepath.Join(jobDir, FileName)}
	var err error
	if w.file, err = os.OpenFile(w.path, os.O_RDWR|os.O_CREATE, 0o600); err != nil {
		return nil, nil, err
	}
	entries, err := w.resume(origin.UID)
	if err == nil {
		err = w.encode(Key{}, origin)
	}
	if err != nil {
		w.file.Close()
		return nil, nil, err
	}
	return w, entries, nil
}

func (w *Writer) resume(uid uint32) (map[uint64]*Entry, error) {
	info, err := w.file.Stat()
	if err != nil {
		return nil, err
	}
	w.records, w.end = scan(w.file, info.Size())
	// Job ids are used again, and a job whose epilog never ran leaves its files.
	if earlier := new(Origin); w.end == 0 || w.records[0][0].decode(w.file, earlier) != nil || earlier.UID != uid {
		w.records, w.end = index{}, 0
	}
	entries := map[uint64]*Entry{}
	for owner, parts := range w.records {
		if entry := new(Entry); owner != 0 && parts[0].decode(w.file, entry) == nil {
			entries[owner] = entry
		} else {
			delete(w.records, owner)
			continue
		}
		for _, body := range parts {
			w.live += body.size()
		}
	}
	if w.end == info.Size() {
		return entries, nil
	}
	return entries, w.file.Truncate(w.end)
}

func (s span) size() int64 { return headerSize + int64(s.length) }

// Size is the length of the records that are still wanted.
func (w *Writer) Size() int64 { return w.live }

// Has reports whether any record of a process is wanted.
func (w *Writer) Has(owner uint64) bool { return len(w.records[owner]) > 0 }

// Describe writes or replaces a process.
func (w *Writer) Describe(owner uint64, entry *Entry) error {
	entry.Succeeded = entry.Status != nil && *entry.Status == 0
	return w.encode(Key{Owner: owner}, entry)
}

func (w *Writer) encode(key Key, value any) error {
	var body bytes.Buffer
	if err := gob.NewEncoder(&body).Encode(value); err != nil {
		return err
	}
	return w.Put(key, body.Bytes())
}

// Put writes or replaces a record.
func (w *Writer) Put(key Key, body []byte) error {
	if len(body) == 0 || len(body) > maxBody {
		return fmt.Errorf("a record cannot have %d bytes", len(body))
	}
	written, err := w.append(key, body)
	if err != nil {
		return err
	}
	w.Forget(key)
	w.records.put(key, written)
	w.live += written.size()
	if w.end-w.live > max(w.live, leastWaste) {
		return w.compact()
	}
	return nil
}

func (w *Writer) append(key Key, body []byte) (span, error) {
	w.buffer = append(appendHeader(w.buffer[:0], key, len(body)), body...)
	if _, err := w.file.WriteAt(w.buffer, w.end); err != nil {
		// What was written of it must not be taken for records.
		return span{}, errors.Join(err, w.file.Truncate(w.end))
	}
	written := span{w.end + headerSize, uint32(len(body))}
	w.end += written.size()
	return written, nil
}

// Forget lets a record go at the next rewrite.
func (w *Writer) Forget(key Key) {
	if old, ok := w.records[key.Owner][key.Part]; ok {
		w.live -= old.size()
		delete(w.records[key.Owner], key.Part)
	}
}

// Drop withdraws a process and all its parts.
func (w *Writer) Drop(owner uint64) (err error) {
	if _, described := w.records[owner][0]; described {
		_, err = w.append(Key{Owner: owner}, nil)
	}
	for _, body := range w.records[owner] {
		w.live -= body.size()
	}
	delete(w.records, owner)
	return err
}

// Erase is Drop for a process whose bytes must not stay in the file.
func (w *Writer) Erase(owner uint64) error {
	written := w.records[owner] != nil
	if err := w.Drop(owner); !written {
		return err
	}
	return w.compact()
}

func (w *Writer) compact() error {
	next := &Writer{path: w.path, records: index{}, buffer: w.buffer}
	var err error
	if next.file, err = os.OpenFile(w.path+".new", os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600); err != nil {
		return err
	}
	if err = w.copyTo(next); err == nil {
		err = os.Rename(next.file.Name(), w.path)
	}
	if err != nil {
		return errors.Join(err, next.file.Close(), os.Remove(next.file.Name()))
	}
	w.file.Close()
	*w = *next
	return nil
}

func (w *Writer) copyTo(next *Writer) error {
	for owner, parts := range w.records {
		for part, from := range parts {
			body, err := from.read(w.file)
			if err != nil {
				return err
			}
			to, err := next.append(Key{owner, part}, body)
			if err != nil {
				return err
			}
			next.records.put(Key{owner, part}, to)
		}
	}
	next.live = next.end
	return nil
}

// Close closes the file, which is complete after every call.
func (w *Writer) Close() error { return w.file.Close() }
