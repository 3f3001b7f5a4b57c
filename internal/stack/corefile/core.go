// Package corefile turns a Linux ELF core into a snapshot, making what it can of one that was cut short.
// It also writes cores: slim copies, dumps of a stopped process, and ones made from samples.
package corefile

import (
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"slices"

	"github.com/jobcrash/jobcrash/internal/stack/procstate"
	"github.com/jobcrash/jobcrash/internal/stack/symbols/cursor"
	"github.com/jobcrash/jobcrash/internal/stack/symbols/elffile"
)

// ErrNotCore says that a file is not a 64-bit little-endian ELF core.
var ErrNotCore = errors.New("not a core file")

const (
	maxSegments  = 1 << 19
	maxNoteBytes = elffile.MaxRead
	maxNotes     = 1 << 18
	// manySegments in the header means that the count is kept elsewhere.
	manySegments = 0xffff
)

// Note is a note as the core holds it.
type Note = elffile.Note

// Segment is a range of the process's addresses.
type Segment struct {
	Address, Size uint64
	// The first FileSize bytes were dumped, at Offset. A core that was cut
	// short may end before them.
	Offset, FileSize uint64
	Flags            elf.ProgFlag
}

// Core is an open core. Its Snapshot has at least one thread.
type Core struct {
	Snapshot *procstate.Snapshot

	// The ids are those of the process's own namespaces. PPID is the parent's
	// thread that forked, which need not be its main one.
	PID, PPID, ProcessGroup, Session int
	UID                              uint32

	Command    string // the kernel's short name for the process
	Executable string
	Secure     bool  // the program was setuid or otherwise privileged
	Missing    int64 // bytes that the headers promise past the end of the file

	Segments []Segment // sorted by Address
	Notes    []Note

	memory *memory
	auxv   map[uint64]uint64
}

// Open reads a core's headers and notes; r must stay readable while the Core
// is in use. If r has a Stat method, as a file does, the time of its last
// write becomes the snapshot's Taken.
func Open(r io.ReaderAt, size int64) (*Core, error) {
	start := make([]byte, elffile.HeaderSize)
	n, err := r.ReadAt(start, 0)
	if n < len(start) && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("reading the core's header: %w", err)
	}
	header, err := elffile.ParseHeader(start[:n])
	if err != nil || header.Type != elf.ET_CORE {
		return nil, ErrNotCore
	}
	cpu, ok := cpus[header.Machine]
	if !ok {
		return nil, fmt.Errorf("cores of %v are not supported, only those of x86-64 and arm64", header.Machine)
	}

	file := elffile.NewSection(r, size)
	c := &Core{Snapshot: &procstate.Snapshot{Arch: cpu.arch}, auxv: map[uint64]uint64{}}
	c.readPrograms(file, programs(file, header))
	c.memory = &memory{r: r, size: file.Size(), segments: c.Segments}
	c.Snapshot.Memory = c.memory
	if c.parseNotes(cpu); len(c.Snapshot.Threads) == 0 {
		return nil, fmt.Errorf("the core describes no thread: it is damaged, or was cut short at %d bytes", size)
	}
	c.completeMappings()
	if f, ok := r.(interface{ Stat() (fs.FileInfo, error) }); ok {
		if info, err := f.Stat(); err == nil {
			c.Snapshot.Taken = info.ModTime()
		}
	}
	return c, nil
}

func programs(file *elffile.Section, h elffile.Header) []elf.ProgHeader {
	count := h.ProgramCount
	if count == manySegments {
		// The true count is in a section header at the very end. If that was
		// cut off, the notes still begin where the program headers stop.
		if count = cursor.New(file.Read(h.SectionOffset+44, 4)).Uint(4); count == 0 {
			notes := cursor.New(file.Read(h.ProgramOffset+8, 8)).U64()
			count = (notes - h.ProgramOffset) / elffile.ProgramSize
		}
	}
	return elffile.ParsePrograms(file.Read(h.ProgramOffset, min(count, maxSegments)*elffile.ProgramSize))
}

func (c *Core) readPrograms(file *elffile.Section, programs []elf.ProgHeader) {
	room := uint64(maxNoteBytes)
	for _, p := range programs {
		if p.Off > math.MaxInt64 || p.Filesz > math.MaxInt64-p.Off {
			continue
		}
		if p.Filesz > 0 {
			c.Missing = max(c.Missing, int64(p.Off+p.Filesz)-int64(file.Size()))
		}
		if p.Type == elf.PT_LOAD && p.Vaddr+p.Memsz > p.Vaddr {
			c.Segments = append(c.Segments, Segment{p.Vaddr, p.Memsz, p.Off, min(p.Filesz, p.Memsz), p.Flags})
		}
		if p.Type == elf.PT_NOTE {
			data := file.Read(p.Off, min(p.Filesz, room))
			room -= uint64(len(data))
			for note := range elffile.Notes(data, 4) {
				if len(c.Notes) == maxNotes {
					break
				}
				c.Notes = append(c.Notes, note)
			}
		}
	}
	slices.SortFunc(c.Segments, func(a, b Segment) int { return cmp.Compare(a.Address, b.Address) })
}

// Strings returns the arguments and environment with which the process started.
func (c *Core) Strings() (args, environment []string, err error) {
	// The kernel puts its random bytes between the pointers and the strings,
	// and allows the two 6 MiB together.
	const reach = 8 << 20
	middle := c.auxv[auxRandom]
	stack, ok := c.memory.segment(middle)
	if !ok {
		return nil, nil, procstate.ErrNoStrings
	}
	end := middle + min(stack.Size-(middle-stack.Address), reach)
	for _, below := range []uint64{16 << 10, reach} {
		start := middle - min(middle-stack.Address, below)
		args, environment, err = procstate.Strings(procstate.Segment{Address: start, Data: c.memory.bytes(start, end-start)})
		if err == nil {
			break
		}
	}
	return args, environment, err
}
