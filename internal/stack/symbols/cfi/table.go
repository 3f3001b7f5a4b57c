// Package cfi reads call frame information, from .eh_frame and .debug_frame.
// For an address it yields a row: the rules that recover the caller's registers.
package cfi

import (
	"cmp"
	"debug/elf"
	"errors"
	"slices"
	"sort"

	"github.com/jobcrash/jobcrash/internal/stack/symbols/cursor"
	"github.com/jobcrash/jobcrash/internal/stack/symbols/elffile"
)

// ErrCorrupt says that the information for an address makes no sense.
var ErrCorrupt = errors.New("corrupt call frame information")

const maxIndexed = 1 << 20

// Table is one section of call frame information. It is not safe for
// concurrent use, and a nil Table describes no address.
type Table struct {
	frames *elffile.Section
	debug  bool // .debug_frame, which links its records in another way

	// The sorted pairs of .eh_frame_hdr are searched in place.
	header       *elffile.Section
	pairs, count uint64

	// Without them the section is read through once.
	index   []indexEntry
	indexed bool
	damaged bool

	commons map[uint64]*common
}

type indexEntry struct{ start, offset uint64 }

// EHFrame returns the table that exceptions use, or nil.
func EHFrame(f *elffile.File) *Table {
	if f == nil {
		return nil
	}
	for _, p := range f.Programs {
		if p.Type == elf.PT_GNU_EH_FRAME {
			if t := fromHeader(f, p.Vaddr); t != nil {
				return t
			}
		}
	}
	// Static programs are linked without the header.
	if frames := f.Section(".eh_frame"); frames != nil {
		return &Table{frames: frames}
	}
	return nil
}

// DebugFrame returns the table that only debuggers use, or nil.
func DebugFrame(f *elffile.File) *Table {
	if frames := f.Section(".debug_frame"); frames != nil {
		return &Table{frames: frames, debug: true}
	}
	return nil
}

func fromHeader(f *elffile.File, address uint64) *Table {
	header := f.Mapped(address)
	c := cursor.New(header.Read(0, 32))
	version, framesEncoding, countEncoding, pairEncoding := c.U8(), c.U8(), c.U8(), c.U8()
	frames := f.Mapped(pointer(c, framesEncoding, address))
	count := pointer(c, countEncoding, address)
	if c.Short() || version != 1 || pairEncoding != dataRelative|signed4 || frames == nil || count == 0 || count > header.Size()/8 {
		return nil
	}
	return &Table{frames: frames, header: header, pairs: c.Pos(), count: count}
}

// Row returns the rules in force at an address, or nil if the table has none.
func (t *Table) Row(address uint64) (*Row, error) {
	if t == nil {
		return nil, nil
	}
	if offset, ok := t.search(address); ok {
		record, _ := t.frames.Record(offset)
		d, ok := t.description(record, offset)
		if !ok {
			return nil, ErrCorrupt
		}
		if address >= d.start && address-d.start < d.size {
			return d.row(address)
		}
	}
	if t.damaged {
		return nil, ErrCorrupt
	}
	return nil, nil
}

// search returns the offset of the last description that starts at or below address.
func (t *Table) search(address uint64) (uint64, bool) {
	count, entry := int(t.count), t.pair
	if t.header == nil {
		t.buildIndex()
		count, entry = len(t.index), func(i int) indexEntry { return t.index[i] }
	}
	i := sort.Search(count, func(i int) bool { return entry(i).start > address })
	if i == 0 {
		return 0, false
	}
	return entry(i - 1).offset, true
}

func (t *Table) pair(i int) indexEntry {
	c := cursor.New(t.header.Read(t.pairs+uint64(i)*8, 8))
	base := t.header.Address
	return indexEntry{start: base + uint64(c.Int(4)), offset: base + uint64(c.Int(4)) - t.frames.Address}
}

func (t *Table) buildIndex() {
	if t.indexed {
		return
	}
	t.indexed = true
	data := t.frames.Read(0, t.frames.Size())
	for c := cursor.New(data); c.Left() > 0 && len(t.index) < maxIndexed; {
		offset := c.Pos()
		length, size := c.Length()
		body := cursor.New(c.Bytes(length))
		if c.Short() {
			t.damaged = true
			break
		}
		if length == 0 || t.isCommon(body.Uint(size), size) {
			continue
		}
		d, ok := t.description(data[offset:c.Pos()], offset)
		t.damaged = t.damaged || !ok
		// The linker leaves functions that it discarded at address zero.
		if ok && d.start != 0 && d.size != 0 {
			t.index = append(t.index, indexEntry{d.start, offset})
		}
	}
	slices.SortFunc(t.index, func(a, b indexEntry) int { return cmp.Compare(a.start, b.start) })
}
