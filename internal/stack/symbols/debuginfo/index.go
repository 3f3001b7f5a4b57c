package debuginfo

import (
	"cmp"
	"slices"
	"sort"

	"github.com/jobcrash/jobcrash/internal/stack/symbols/cursor"
)

const (
	maxSpans = 1 << 20
	maxUnits = 1 << 20
	// rootBytes holds a unit's header and first entry, compiler flags and all.
	rootBytes = 8 << 10
)

// span is a range of addresses and the number of whatever owns it.
type span struct{ low, high, owner uint64 }

func (s span) holds(address uint64) bool { return s.low <= address && address < s.high }

// live is false for code that the linker discarded, which it leaves at 0 or 1,
// or so high that the range wraps.
func (s span) live() bool { return s.low > 1 && s.low < s.high }

func sortSpans(spans []span) {
	slices.SortStableFunc(spans, func(a, b span) int { return cmp.Compare(a.low, b.low) })
}

// search finds address in sorted spans. Of several units that claim a template
// instance the first one's copy was linked, so the first wins.
func search(spans []span, address uint64) (span, bool) {
	i := sort.Search(len(spans), func(i int) bool { return spans[i].low > address }) - 1
	for i > 0 && spans[i-1].holds(address) {
		i--
	}
	if i < 0 || !spans[i].holds(address) {
		return span{}, false
	}
	return spans[i], true
}

// index leads from addresses and entry offsets to units.
type index struct {
	spans           []span
	listed, scanned bool
	starts          []uint64 // of the units walked so far
	end             uint64   // of the last of them
}

// find returns the offset of the unit that covers an address.
func (d *Data) find(address uint64) (uint64, bool) {
	if !d.index.listed {
		d.index.listed = true
		d.readAddressRanges()
	}
	s, ok := search(d.index.spans, address)
	if !ok && !d.index.scanned {
		d.index.scanned = true
		d.scanUnlisted()
		s, ok = search(d.index.spans, address)
	}
	return s.owner, ok
}

func (d *Data) readAddressRanges() {
	for c := cursor.New(d.aranges.Read(0, maxSpans*16)); c.Left() > 0; {
		start := c.Pos()
		length, size := c.Length()
		lengthSize := c.Pos() - start
		set := cursor.New(c.Bytes(length))
		version, unit, addressSize := set.U16(), set.Uint(size), set.U16()
		if version != 2 || addressSize != 8 {
			continue
		}
		set.Skip(-(lengthSize + set.Pos()) % 16)
		for set.Left() >= 16 {
			low := set.U64()
			if s := (span{low, low + set.U64(), unit}); s.live() {
				d.index.spans = append(d.index.spans, s)
			}
		}
	}
	sortSpans(d.index.spans)
}

// scanUnlisted adds the units that .debug_aranges leaves out: Clang's, by default.
func (d *Data) scanUnlisted() {
	listed := map[uint64]bool{}
	for _, s := range d.index.spans {
		listed[s.owner] = true
	}
	d.walkUnits(d.info.Size())
	for _, offset := range d.index.starts {
		if listed[offset] || len(d.index.spans) >= maxSpans {
			continue
		}
		u := d.openUnit(offset, d.info.Read(offset, rootBytes), true)
		d.index.spans = u.appendSpans(d.index.spans, &u.root, offset)
		d.damage = cmp.Or(d.damage, u.err)
	}
	sortSpans(d.index.spans)
}

// walkUnits notes where units start, up to the one that holds offset.
func (d *Data) walkUnits(offset uint64) {
	for x := &d.index; x.end <= offset && x.end < d.info.Size() && len(x.starts) < maxUnits; {
		c := cursor.New(d.info.Read(x.end, 12))
		length, _ := c.Length()
		if c.Short() || length == 0 || length > d.info.Size()-x.end {
			d.damage = cmp.Or(d.damage, damaged("unit", x.end, errShort))
			return
		}
		x.starts, x.end = append(x.starts, x.end), x.end+c.Pos()+length
	}
}

// unitHolding returns the unit in which the entry at offset lies, or nil.
func (d *Data) unitHolding(offset uint64) *unit {
	if d == nil {
		return nil
	}
	if d.walkUnits(offset); offset >= d.index.end {
		return nil
	}
	starts := d.index.starts
	return d.unit(starts[sort.Search(len(starts), func(i int) bool { return starts[i] > offset })-1])
}
