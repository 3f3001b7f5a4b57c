package procstate

// Segment is a copy of a range of memory.
type Segment struct {
	Address uint64
	Data    []byte
}

// Segments is Memory made of a few copied ranges, in any order.
type Segments []Segment

// ReadMemory fills p from addr, across adjacent segments.
func (s Segments) ReadMemory(addr uint64, p []byte) int {
	done := 0
	for done < len(p) {
		rest := s.from(addr + uint64(done))
		if len(rest) == 0 {
			break
		}
		done += copy(p[done:], rest)
	}
	return done
}

func (s Segments) from(addr uint64) []byte {
	for _, segment := range s {
		if addr >= segment.Address && addr-segment.Address < uint64(len(segment.Data)) {
			return segment.Data[addr-segment.Address:]
		}
	}
	return nil
}

// Read fills a buffer from an address, and returns the part that could be read. Nil memory is empty.
func Read(m Memory, addr uint64, buffer []byte) []byte {
	if m == nil {
		return nil
	}
	return buffer[:m.ReadMemory(addr, buffer)]
}
