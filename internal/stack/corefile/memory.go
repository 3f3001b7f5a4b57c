package corefile

import (
	"io"
	"sort"

	"github.com/jobcrash/jobcrash/internal/stack/procstate"
	"github.com/jobcrash/jobcrash/internal/stack/symbols/cursor"
)

// memory reads the dumped parts of segments from the core.
type memory struct {
	r        io.ReaderAt
	size     uint64
	segments []Segment
}

// index returns the number of the last segment that starts at or below addr, or -1.
func (m *memory) index(addr uint64) int {
	return sort.Search(len(m.segments), func(i int) bool { return m.segments[i].Address > addr }) - 1
}

func (m *memory) segment(addr uint64) (Segment, bool) {
	if i := m.index(addr); i >= 0 && addr-m.segments[i].Address < m.segments[i].Size {
		return m.segments[i], true
	}
	return Segment{}, false
}

// ReadMemory fills p from addr, across adjacent segments.
func (m *memory) ReadMemory(addr uint64, p []byte) int {
	done := 0
	for done < len(p) {
		s, ok := m.segment(addr)
		into := addr - s.Address
		if !ok || into >= s.FileSize || s.Offset+into >= m.size {
			break
		}
		want := int(min(uint64(len(p)-done), s.FileSize-into, m.size-s.Offset-into))
		n, _ := m.r.ReadAt(p[done:done+want], int64(s.Offset+into)) // the count tells the caller enough
		if done, addr = done+n, addr+uint64(n); n < want {
			break
		}
	}
	return done
}

func (m *memory) bytes(addr, n uint64) []byte { return procstate.Read(m, addr, make([]byte, n)) }

func (m *memory) cursor(addr, n uint64) *cursor.Cursor { return cursor.New(m.bytes(addr, n)) }

func (m *memory) path(addr uint64) string { return string(m.cursor(addr, maxPath).Text()) }
