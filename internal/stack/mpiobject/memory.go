package mpiobject

import (
	"encoding/binary"

	"github.com/jobcrash/jobcrash/internal/stack/procstate"
)

const (
	pageSize = 4 << 10
	// maxPages bounds what one Library reads. A typical rank needs a twentieth of it.
	maxPages = 512
)

// memory reads each page once, so that a running process cannot change a value between its check and its use.
type memory struct {
	source procstate.Memory
	pages  map[uint64][]byte
}

// ample reports whether pages are left for a search that may find nothing.
func (m *memory) ample() bool { return len(m.pages) < maxPages/2 }

// read returns n bytes, or nil. A source may hold part of a page, as of a stack, and then the page counts as missing.
func (m *memory) read(address uint64, n int) block {
	if address < pageSize || address >= 1<<57 {
		return nil
	}
	b := make(block, 0, n)
	for len(b) < n {
		start := address &^ (pageSize - 1)
		page, known := m.pages[start]
		if !known && len(m.pages) < maxPages {
			page = procstate.Read(m.source, start, make([]byte, pageSize))
			m.pages[start] = page
		}
		if len(page) < pageSize {
			return nil
		}
		page = page[address-start:]
		b = append(b, page[:min(len(page), n-len(b))]...)
		address = start + pageSize
	}
	return b
}

// word returns 0 for memory that cannot be read, so it suits pointers.
func (m *memory) word(address uint64) uint64 {
	if b := m.read(address, 8); b != nil {
		return b.word(0)
	}
	return 0
}

// block is a copy of an object. A field beyond its ends has the value outside.
type block []byte

func (b block) word(at int) uint64 {
	if at < 0 || at+8 > len(b) {
		return outside<<32 | outside
	}
	return binary.LittleEndian.Uint64(b[at:])
}

func (b block) uint32(at int) uint32 {
	if at < 0 || at+4 > len(b) {
		return outside
	}
	return binary.LittleEndian.Uint32(b[at:])
}

func (b block) int(at int) int { return int(int32(b.uint32(at))) }

// outside is no pointer, handle, rank, tag or size.
const outside = 0x80dead01

func isPointer(value uint64) bool { return value >= 1<<16 && value < 1<<56 && value%8 == 0 }
