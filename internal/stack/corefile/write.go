package corefile

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/jobcrash/jobcrash/internal/stack/procstate"
	"github.com/jobcrash/jobcrash/internal/stack/symbols/elffile"
)

// Process is what a core is made from where the kernel wrote none.
type Process struct {
	Arch    procstate.Arch
	PID     int
	Args    []string
	Signal  int
	Threads []procstate.Thread // a debugger starts in the first
	// Memory may overlap, and then the earlier segment counts.
	Memory    procstate.Segments
	VDSO      uint64
	Program   *Placed // nil when the debugger will not have its file
	Libraries []Placed
}

var order = binary.LittleEndian

// Write writes an ELF core with the threads and memory of p, and with the
// loader's records by which a debugger places the program and its libraries.
func Write(w io.Writer, p *Process) error {
	machine := machineOf(p.Arch)
	if machine == elf.EM_NONE {
		return fmt.Errorf("no core can be made for the architecture %q", p.Arch)
	}
	loader, auxv := p.loaderRecords()
	memory := append(loader, p.Memory...)
	if len(p.Threads) == 0 || len(memory)+1 >= manySegments {
		return fmt.Errorf("no core can be made of %d threads and %d ranges of memory", len(p.Threads), len(p.Memory))
	}
	notes := appendNote(nil, noteProcess, p.processNote())
	notes = appendNote(notes, noteAuxv, words(auxv...))
	for i := range p.Threads {
		notes = appendNote(notes, noteStatus, p.statusNote(&p.Threads[i], cpus[machine]))
	}

	offset := uint64(elffile.HeaderSize + (1+len(memory))*elffile.ProgramSize)
	table := []elf.Prog64{{Type: uint32(elf.PT_NOTE), Off: offset, Filesz: uint64(len(notes)), Align: 4}}
	offset += uint64(len(notes))
	for _, s := range memory {
		table = append(table, loadHeader(s, offset))
		offset += uint64(len(s.Data))
	}
	header := elf.Header64{
		Ident: [elf.EI_NIDENT]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT)},
		Type:  uint16(elf.ET_CORE), Machine: uint16(machine), Version: uint32(elf.EV_CURRENT),
		Ehsize: elffile.HeaderSize, Phoff: elffile.HeaderSize, Phentsize: elffile.ProgramSize, Phnum: uint16(len(table)),
	}
	pieces := []io.Reader{bytes.NewReader(encode(header)), bytes.NewReader(encode(table)), bytes.NewReader(notes)}
	for _, s := range memory {
		pieces = append(pieces, bytes.NewReader(s.Data))
	}
	_, err := io.Copy(w, io.MultiReader(pieces...))
	return err
}

func loadHeader(s procstate.Segment, offset uint64) elf.Prog64 {
	size := uint64(len(s.Data))
	return elf.Prog64{
		Type: uint32(elf.PT_LOAD), Flags: uint32(elf.PF_R | elf.PF_W), Off: offset, Vaddr: s.Address, Filesz: size, Memsz: size, Align: 1,
	}
}

// statusNote must have exactly the kernel's size, by which debuggers know its layout.
func (p *Process) statusNote(t *procstate.Thread, cpu cpu) []byte {
	size := 336
	if cpu.arch == procstate.ARM64 {
		size = 392
	}
	note := make([]byte, size)
	order.PutUint16(note[12:], uint16(p.Signal))
	order.PutUint32(note[32:], uint32(t.TID))
	for i, number := range cpu.registers {
		value, _ := t.Registers.Get(number) // the format cannot say "unknown"
		order.PutUint64(note[registersAt+8*i:], value)
	}
	return note
}

func (p *Process) processNote() []byte {
	note := make([]byte, 136)
	order.PutUint32(note[24:], uint32(p.PID))
	if p.Program != nil {
		copy(note[40:55], path.Base(p.Program.Path))
	}
	// gdb prints these to the terminal as they are.
	copy(note[56:135], strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' {
			return '?'
		}
		return r
	}, strings.Join(p.Args, " ")))
	return note
}

// appendNote takes data whose length is a multiple of four.
func appendNote(notes []byte, kind uint32, data []byte) []byte {
	notes = append(notes, encode([]uint32{uint32(len("CORE\x00")), uint32(len(data)), kind})...)
	return append(append(notes, "CORE\x00\x00\x00\x00"...), data...)
}

func words(values ...uint64) []byte { return encode(values) }

func encode(value any) []byte {
	data, _ := binary.Append(nil, order, value) // only values of no fixed size fail
	return data
}
