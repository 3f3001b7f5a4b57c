package corefile

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"path"
	"slices"

	"github.com/jobcrash/jobcrash/internal/stack/procstate"
	"github.com/jobcrash/jobcrash/internal/stack/symbols/cursor"
	"github.com/jobcrash/jobcrash/internal/stack/symbols/elffile"
)

const (
	// spareAddress, where made-up records go, is below all that Linux maps
	// unasked, yet far enough from 0 for a null pointer to stay unreadable.
	spareAddress = 0x100000

	// The loader's r_debug and link_map, as far as debuggers read them.
	debugSize  = 40
	linkSize   = 40
	linkNameAt = 8

	auxProgramSize  = 4
	auxProgramCount = 5
)

// Placed is a module at its place in a process.
type Placed struct {
	Path                 string
	Bias, Entry, Dynamic uint64
	// debugSlot is where the loader tells debuggers of its list, or 0.
	debugSlot uint64
}

// Place works out where a file lay from one of its executable mappings.
func Place(file *elffile.File, m procstate.Mapping) (Placed, bool) {
	i := slices.IndexFunc(file.Programs, func(p elf.ProgHeader) bool {
		return p.Type == elf.PT_LOAD && p.Flags&elf.PF_X != 0 && p.Off < m.Offset+(m.End-m.Start) && m.Offset < p.Off+p.Filesz
	})
	if i < 0 {
		return Placed{}, false
	}
	bias := m.Start - m.Offset + file.Programs[i].Off - file.Programs[i].Vaddr
	placed := Placed{Path: m.Path, Bias: bias, Entry: bias + file.Entry}
	for _, p := range file.Programs {
		if p.Type != elf.PT_DYNAMIC {
			continue
		}
		placed.Dynamic = bias + p.Vaddr
		for tags := cursor.New(file.Read(p.Off, min(p.Filesz, maxDynamicSearch))); tags.Left() >= 16; tags.Skip(8) {
			if tags.U64() == uint64(elf.DT_DEBUG) {
				placed.debugSlot = placed.Dynamic + tags.Pos()
			}
		}
	}
	return placed, true
}

// loaderRecords makes up the memory and the auxiliary vector that lead to a link map.
func (p *Process) loaderRecords() (memory procstate.Segments, auxv []uint64) {
	// The list starts with the program, which has no name.
	links := append([]Placed{{}}, p.Libraries...)
	if p.Program != nil {
		links[0] = Placed{Bias: p.Program.Bias, Dynamic: p.Program.Dynamic}
	}
	address := func(i int) uint64 {
		if i < 0 || i == len(links) {
			return 0
		}
		return spareAddress + debugSize + uint64(i)*linkSize
	}
	data := words(1, address(0), 0, 0, 0)
	names, namesAt := []byte{0}, address(len(links)-1)+linkSize
	for i, l := range links {
		name := namesAt
		if i > 0 {
			name += uint64(len(names))
			names = appendName(names, l.Path)
		}
		data = append(data, words(l.Bias, name, l.Dynamic, address(i+1), address(i-1))...)
	}
	data = append(data, names...)
	data = append(data, make([]byte, 16-len(data)%8)...) // strings are read by the word

	if p.Program == nil {
		// Without the file, gdb looks for the dynamic section through the program headers in memory.
		dynamic := spareAddress + uint64(len(data))
		data = append(data, words(uint64(elf.DT_DEBUG), spareAddress, uint64(elf.DT_NULL), 0)...)
		auxv = []uint64{auxPrograms, spareAddress + uint64(len(data)), auxProgramSize, elffile.ProgramSize, auxProgramCount, 1}
		data = append(data, encode(elf.Prog64{Type: uint32(elf.PT_DYNAMIC), Vaddr: dynamic, Filesz: 32, Memsz: 32})...)
	} else if auxv = []uint64{auxEntry, p.Program.Entry}; p.Program.debugSlot != 0 {
		memory = append(memory, procstate.Segment{Address: p.Program.debugSlot, Data: words(spareAddress)})
	}
	if p.VDSO != 0 && p.Memory.ReadMemory(p.VDSO, make([]byte, 1)) > 0 {
		auxv = append(auxv, auxVDSO, p.VDSO)
	}
	return append(memory, procstate.Segment{Address: spareAddress, Data: data}), append(auxv, 0, 0)
}

// appendName adds a path that cannot lead out of a debugger's system root.
func appendName(names []byte, name string) []byte {
	return append(append(names, path.Clean("/"+name)...), 0)
}

// Link is a library in the dynamic loader's list.
type Link struct {
	Name string // as it was loaded: often a symbolic link, at times a relative path
	Path string // of the file that was mapped, or "" if that is unknown

	address uint64
}

// Links returns the libraries as a debugger will ask for them.
func (c *Core) Links() (links []Link) {
	for _, l := range c.linkEntries() {
		link := Link{Name: c.memory.path(l.name), address: l.address}
		for _, m := range c.Snapshot.Mappings {
			if m.Start <= l.dynamic && l.dynamic < m.End || link.Path == "" && m.Start == l.base {
				link.Path = m.Path
			}
		}
		if link.Name != "" && link.Path != procstate.VDSO {
			links = append(links, link)
		}
	}
	return links
}

// Relink changes w, a copy of the core, so that its link map names each library
// by the absolute path that was mapped. gdb would look for a relative name
// outside its system root.
func (c *Core) Relink(w interface {
	io.ReaderAt
	io.WriterAt
}) error {
	var header elf.Header64
	if err := readRecord(w, 0, &header); err != nil {
		return err
	}
	if header.Phnum >= manySegments-1 || header.Phoff > math.MaxInt64 {
		return errors.New("the core has no room for another segment")
	}
	table := make([]elf.Prog64, header.Phnum)
	if err := readRecord(w, int64(header.Phoff), table); err != nil {
		return err
	}
	var errs []error
	write := func(offset uint64, data []byte) {
		_, err := w.WriteAt(data, int64(offset))
		errs = append(errs, err)
	}
	names := procstate.Segment{Address: spareAddress}
	for _, l := range c.Links() {
		if s, ok := c.memory.segment(l.address + linkNameAt); ok {
			write(s.Offset+l.address+linkNameAt-s.Address, words(spareAddress+uint64(len(names.Data))))
			if l.Path == "" {
				l.Path = l.Name
			}
			names.Data = appendName(names.Data, l.Path)
		}
	}
	names.Data = append(names.Data, make([]byte, 16-len(names.Data)%8)...)
	// What a truncated core lacks must stay unreadable once the file has grown.
	end := c.memory.size
	for i, p := range table {
		if p.Type == uint32(elf.PT_LOAD) && p.Off+p.Filesz > end {
			table[i].Filesz = end - min(p.Off, end)
			table[i].Memsz = table[i].Filesz
		}
	}
	header.Phoff, header.Phnum = end+uint64(len(names.Data)), header.Phnum+1
	write(end, slices.Concat(names.Data, encode(table), encode(writable(names, end).header(1))))
	write(0, encode(header))
	return errors.Join(errs...)
}

func readRecord(r io.ReaderAt, offset int64, record any) error {
	return binary.Read(io.NewSectionReader(r, offset, math.MaxInt64-offset), order, record)
}
