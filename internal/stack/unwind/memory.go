package unwind

import (
	"encoding/binary"

	"github.com/jobcrash/jobcrash/internal/stack/procstate"
)

// memory reads ahead, since a walk asks for a few words of each frame on its
// way up, and each read of a core is a system call.
type memory struct {
	source procstate.Memory
	start  uint64
	window []byte
	buffer [4096]byte
}

func (m *memory) word(addr uint64) (uint64, bool) {
	if !m.holds(addr) {
		// A frame's saved registers are read in no particular order.
		const behind = 128
		if m.fill(addr - behind); !m.holds(addr) {
			if m.fill(addr); !m.holds(addr) {
				return 0, false
			}
		}
	}
	return binary.LittleEndian.Uint64(m.window[addr-m.start:]), true
}

func (m *memory) holds(addr uint64) bool {
	return len(m.window) >= 8 && addr-m.start <= uint64(len(m.window)-8)
}

func (m *memory) fill(addr uint64) {
	m.start, m.window = addr, procstate.Read(m.source, addr, m.buffer[:])
}

// read returns all n bytes, or nil.
func (m *memory) read(addr uint64, n int) []byte {
	if data := procstate.Read(m.source, addr, make([]byte, n)); len(data) == n {
		return data
	}
	return nil
}
