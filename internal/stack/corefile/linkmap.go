package corefile

import (
	"debug/elf"

	"github.com/jobcrash/jobcrash/internal/stack/procstate"
)

const (
	maxLibraries = 4096
	// A module's code and dynamic section lie within its first few segments.
	maxModuleSegments = 6
	maxDynamicSearch  = 4 << 20
)

// linkMap finds the executable through the auxiliary vector and the libraries
// through the dynamic loader's list. It serves cores without a file note: QEMU
// writes none, and Linux leaves out one that would be too large.
func (c *Core) linkMap() []procstate.Mapping {
	mappings := c.codeMapping(c.auxv[auxPrograms], c.memory.path(c.auxv[auxExecName]))
	for n, l := range c.linkEntries() {
		if n > 0 && l.base != c.auxv[auxVDSO] {
			mappings = append(mappings, c.codeMapping(l.base, c.memory.path(l.name))...)
		}
	}
	return mappings
}

// linkEntry has the addresses in one entry of the loader's list, and its own.
type linkEntry struct{ address, base, name, dynamic uint64 }

// linkEntries returns the loader's list, which starts with the program.
func (c *Core) linkEntries() (entries []linkEntry) {
	for next := c.firstLink(c.auxv[auxPrograms]); next != 0 && len(entries) < maxLibraries; {
		entry := c.memory.cursor(next, 32)
		entries = append(entries, linkEntry{next, entry.U64(), entry.U64(), entry.U64()})
		next = entry.U64()
	}
	return entries
}

// following returns the segment that holds addr and the few after it.
func (c *Core) following(addr uint64) []Segment {
	if _, ok := c.memory.segment(addr); !ok {
		return nil
	}
	i := c.memory.index(addr)
	return c.Segments[i:min(i+maxModuleSegments, len(c.Segments))]
}

// codeMapping maps a file from the segment that holds its header to its code.
// Linkers lay that much out in memory as it is in the file.
func (c *Core) codeMapping(header uint64, path string) []procstate.Mapping {
	var mappings []procstate.Mapping
	segments := c.following(header)
	for _, s := range segments {
		offset := s.Address - segments[0].Address
		mappings = append(mappings, procstate.Mapping{Start: s.Address, End: s.Address + s.Size, Offset: offset, Path: path})
		if s.Flags&elf.PF_X != 0 {
			return mappings
		}
	}
	return nil
}

// firstLink searches the executable's data for the DT_DEBUG entry, since the
// program headers that would locate it may not have been dumped.
func (c *Core) firstLink(executable uint64) uint64 {
	for _, s := range c.following(executable) {
		data := c.memory.cursor(s.Address, min(s.FileSize, maxDynamicSearch))
		for previous := uint64(0); data.Left() >= 8; {
			word := data.U64()
			if previous == uint64(elf.DT_DEBUG) {
				debug := c.memory.cursor(word, 16)
				if version, link := debug.U64()&0xffffffff, debug.U64(); (version == 1 || version == 2) && link != 0 {
					return link
				}
			}
			previous = word
		}
	}
	return 0
}
