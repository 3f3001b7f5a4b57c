package corefile

import (
	"io"

	"github.com/jobcrash/jobcrash/internal/stack/symbols/elffile"
)

const (
	// maxSlim bounds the memory in a slim core, whatever its caller allows.
	maxSlim = 256 << 20
	// MaxSlimSize bounds a slim core with its headers and notes.
	MaxSlimSize = maxSlim + maxHead
	// maxSlimSegments keeps the count within the ELF header's field.
	maxSlimSegments = manySegments - 2
)

// Slim reads as a core with all the notes of another, and only the memory that a
// debugger needs for its threads, frames, locals and most globals. What is left
// out has no segment, so that a debugger calls it unreadable and not zero.
type Slim struct {
	// Size is its length in bytes.
	Size int64

	head   []byte
	spans  []span
	memory *memory
}

// Slim plans a slim core of at most limit bytes, unless its notes alone are more.
// It also keeps the pages at the wanted addresses, and reads the core's memory in
// ascending order.
func (c *Core) Slim(limit int64, wanted ...uint64) *Slim {
	notes := encodeNotes(c.Notes)
	overhead := int64(len(notes)+4*len(c.Segments)*elffile.ProgramSize) + 16*page
	p := &plan{core: c, room: uint64(min(max(limit-overhead, 0), maxSlim))}
	p.keepStacks()
	p.keepLinked()
	p.keepLoaderObjects()
	for _, address := range wanted {
		p.keep(address, 0, 1)
	}
	p.keepSegments()
	return c.slim(notes, p.merged())
}

// Preload reads, in ascending order, nearly all that unwinding and Slim will
// want. It is for a source that caches what was read and is slow to go back.
func (c *Core) Preload() {
	p := &plan{core: c, room: maxSlim}
	p.keepStacks()
	p.keepSegments()
	_, _ = io.Copy(io.Discard, c.slim(nil, p.merged())) // it never fails
}

func (c *Core) slim(notes []byte, spans []span) *Slim {
	var segments []Segment
	rest, spare := spans, maxSlimSegments-len(spans)
	for i, s := range c.Segments {
		if s.FileSize == 0 && spare > 0 {
			segments = append(segments, s) // its flags tell code from data
			spare--
		}
		for ; len(rest) > 0 && rest[0].segment == i; rest = rest[1:] {
			end := rest[0].end
			if end == s.Address+s.FileSize {
				end = s.Address + s.Size
			}
			segments = append(segments, Segment{Address: rest[0].start, Size: end - rest[0].start, FileSize: rest[0].end - rest[0].start, Flags: s.Flags})
		}
	}
	head, size := encodeHead(c.Snapshot.Arch, notes, segments, page)
	return &Slim{Size: int64(size), head: head, spans: spans, memory: c.memory}
}

// Read implements io.Reader. A page that cannot be read is zeros, as it is in
// the kernel's own cores.
func (s *Slim) Read(p []byte) (int, error) {
	if len(s.head) > 0 {
		n := copy(p, s.head)
		s.head = s.head[n:]
		return n, nil
	}
	if len(s.spans) == 0 {
		return 0, io.EOF
	}
	next := &s.spans[0]
	p = p[:min(uint64(len(p)), next.end-next.start)]
	n := readOrZero(s.memory, next.start, p)
	if next.start += uint64(n); next.start == next.end {
		s.spans = s.spans[1:]
	}
	return n, nil
}
