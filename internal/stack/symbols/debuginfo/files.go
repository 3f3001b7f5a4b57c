package debuginfo

import (
	"path"

	"github.com/jobcrash/jobcrash/internal/stack/symbols/cursor"
)

const maxFiles = 1 << 17

// What a column of a DWARF 5 file table holds.
const (
	columnPath      = 1
	columnDirectory = 2
)

// fileTable lists a line table's source files. Most are headers that no frame
// is in, so a name is fetched only when it is asked for.
type fileTable struct {
	unit               *unit
	record             []byte
	directories, files []fileEntry
}

type fileEntry struct {
	name      value
	directory uint64
}

func (t *fileTable) readFiles(c *cursor.Cursor, e encoding) bool {
	if e.version < 5 {
		t.directories, t.files = readOldFiles(c, 0), readOldFiles(c, 3)
		return !c.Short()
	}
	var ok bool
	if t.directories, ok = readFileColumns(c, e); ok {
		t.files, ok = readFileColumns(c, e)
	}
	return ok
}

// readOldFiles reads names that are each followed by some numbers, of which
// the first is a directory. Before DWARF 5 the lists count from one.
func readOldFiles(c *cursor.Cursor, numbers int) []fileEntry {
	entries := []fileEntry{{}}
	for at := c.Pos(); len(c.Text()) > 0 && len(entries) < maxFiles; at = c.Pos() {
		entry := fileEntry{name: value{inlineString, at}}
		for i := range numbers {
			if n := c.ULEB(); i == 0 {
				entry.directory = n
			}
		}
		entries = append(entries, entry)
	}
	return entries
}

func readFileColumns(c *cursor.Cursor, e encoding) ([]fileEntry, bool) {
	columns := make([][2]uint64, c.U8())
	for i := range columns {
		columns[i] = [2]uint64{c.ULEB(), c.ULEB()}
	}
	count := c.ULEB()
	if count > min(c.Left(), maxFiles) {
		return nil, false
	}
	entries := make([]fileEntry, count)
	for i := range entries {
		for _, column := range columns {
			switch v := e.readValue(c, form(column[1]), 0); {
			case v.class == absent:
				return nil, false
			case column[0] == columnPath:
				entries[i].name = v
			case column[0] == columnDirectory:
				entries[i].directory = v.number
			}
		}
	}
	return entries, !c.Short()
}

// file returns the path of file number i, or "".
func (t *fileTable) file(i uint64) string {
	if i >= uint64(len(t.files)) {
		return ""
	}
	u, entry := t.unit, t.files[i]
	file := u.text(entry.name, t.record)
	if file == "" {
		return ""
	}
	// Directory zero is the compiler's own, to which the others are relative.
	if n := entry.directory; !path.IsAbs(file) && n > 0 && n < uint64(len(t.directories)) {
		file = path.Join(u.text(t.directories[n].name, t.record), file)
	}
	if !path.IsAbs(file) {
		file = path.Join(u.text(u.root.values[directory], u.bytes), file)
	}
	return file
}
