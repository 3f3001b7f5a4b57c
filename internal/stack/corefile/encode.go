package corefile

import (
	"debug/elf"
	"encoding/binary"
	"slices"

	"github.com/jobcrash/jobcrash/internal/stack/procstate"
	"github.com/jobcrash/jobcrash/internal/stack/symbols/elffile"
)

var order = binary.LittleEndian

// encodeHead returns all of a core that comes before its memory, and the size of the whole core.
// The segments' bytes follow in order from a multiple of align, and it sets their offsets.
func encodeHead(arch procstate.Arch, notes []byte, segments []Segment, align uint64) (head []byte, size uint64) {
	notesAt := uint64(elffile.HeaderSize + (1+len(segments))*elffile.ProgramSize)
	programs := []elf.Prog64{{Type: uint32(elf.PT_NOTE), Off: notesAt, Filesz: uint64(len(notes)), Align: 4}}
	padding := make([]byte, -(notesAt+uint64(len(notes)))%align)
	size = notesAt + uint64(len(notes)+len(padding))
	for i := range segments {
		segments[i].Offset, size = size, size+segments[i].FileSize
		programs = append(programs, segments[i].header(align))
	}
	h := elf.Header64{
		Type: uint16(elf.ET_CORE), Machine: uint16(machineOf(arch)), Version: uint32(elf.EV_CURRENT),
		Phoff: elffile.HeaderSize, Ehsize: elffile.HeaderSize, Phentsize: elffile.ProgramSize, Phnum: uint16(len(programs)),
	}
	copy(h.Ident[:], elf.ELFMAG+"\x02\x01\x01") // 64-bit, little-endian, version 1
	return slices.Concat(encode(h), encode(programs), notes, padding), size
}

func (s Segment) header(align uint64) elf.Prog64 {
	return elf.Prog64{
		Type: uint32(elf.PT_LOAD), Flags: uint32(s.Flags), Off: s.Offset, Vaddr: s.Address, Filesz: s.FileSize, Memsz: s.Size, Align: align,
	}
}

func encodeNotes(notes []Note) (out []byte) {
	pad := func(b []byte) []byte { return append(b, make([]byte, -len(b)&3)...) }
	for _, n := range notes {
		out = append(out, encode([]uint32{uint32(len(n.Name) + 1), uint32(len(n.Data)), n.Type})...)
		out = pad(append(pad(append(out, n.Name+"\x00"...)), n.Data...))
	}
	return out
}

func words(values ...uint64) []byte { return encode(values) }

func encode(value any) []byte {
	data, _ := binary.Append(nil, order, value) // only values of no fixed size fail
	return data
}
