package corefile

import (
	"debug/elf"
	"encoding/binary"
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
	notes := c.encodeNotes()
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
	programs := []elf.Prog64{{Type: uint32(elf.PT_NOTE), Filesz: uint64(len(notes)), Align: 4}}
	load := func(s Segment, address, dumped, size uint64) {
		programs = append(programs, elf.Prog64{
			Type: uint32(elf.PT_LOAD), Flags: uint32(s.Flags), Vaddr: address, Filesz: dumped, Memsz: size, Align: page,
		})
	}
	rest, spare := spans, maxSlimSegments-len(spans)
	for i, s := range c.Segments {
		if s.FileSize == 0 && spare > 0 {
			load(s, s.Address, 0, s.Size) // its flags tell code from data
			spare--
		}
		for ; len(rest) > 0 && rest[0].segment == i; rest = rest[1:] {
			end := rest[0].end
			if end == s.Address+s.FileSize {
				end = s.Address + s.Size
			}
			load(s, rest[0].start, rest[0].end-rest[0].start, end-rest[0].start)
		}
	}
	programs[0].Off = uint64(elffile.HeaderSize + len(programs)*elffile.ProgramSize)
	start := (programs[0].Off + uint64(len(notes)) + page - 1) &^ (page - 1)
	size := start
	for i := 1; i < len(programs); i++ {
		programs[i].Off, size = size, size+programs[i].Filesz
	}
	head := make([]byte, start)
	// Both have a fixed size, for which head has room.
	_, _ = binary.Encode(head, binary.LittleEndian, c.header(len(programs)))
	_, _ = binary.Encode(head[elffile.HeaderSize:], binary.LittleEndian, programs)
	copy(head[programs[0].Off:], notes)
	return &Slim{Size: int64(size), head: head, spans: spans, memory: c.memory}
}

func (c *Core) header(programs int) elf.Header64 {
	h := elf.Header64{
		Type: uint16(elf.ET_CORE), Machine: uint16(machineOf(c.Snapshot.Arch)), Version: uint32(elf.EV_CURRENT),
		Phoff: elffile.HeaderSize, Ehsize: elffile.HeaderSize, Phentsize: elffile.ProgramSize, Phnum: uint16(programs),
	}
	copy(h.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	return h
}

func (c *Core) encodeNotes() (out []byte) {
	pad := func(b []byte) []byte { return append(b, make([]byte, -len(b)&3)...) }
	for _, n := range c.Notes {
		for _, word := range []uint32{uint32(len(n.Name) + 1), uint32(len(n.Data)), n.Type} {
			out = binary.LittleEndian.AppendUint32(out, word)
		}
		out = pad(append(pad(append(out, n.Name+"\x00"...)), n.Data...))
	}
	return out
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
