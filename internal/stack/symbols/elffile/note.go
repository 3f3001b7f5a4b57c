package elffile

import (
	"bytes"
	"iter"

	"github.com/jobcrash/jobcrash/internal/stack/symbols/cursor"
)

// Note is one record of a note segment.
type Note struct {
	Name string
	Type uint32
	Data []byte
}

// Notes yields the whole notes of a segment that has the given alignment.
func Notes(data []byte, align uint64) iter.Seq[Note] {
	if align != 8 {
		align = 4
	}
	return func(yield func(Note) bool) {
		for c := cursor.New(data); c.Left() > 0; c.Skip(-c.Pos() % align) {
			nameSize, dataSize, kind := c.Uint(4), c.Uint(4), c.U32()
			name := c.Bytes(nameSize)
			c.Skip(-c.Pos() % align)
			note := Note{Name: string(bytes.TrimRight(name, "\x00")), Type: kind, Data: c.Bytes(dataSize)}
			if c.Short() || !yield(note) {
				return
			}
		}
	}
}
