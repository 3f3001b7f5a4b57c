package symbols

import (
	"debug/elf"
	"encoding/binary"
)

const (
	relocationSize = 24
	maxImports     = 1 << 18
)

// Import returns the symbol whose address the dynamic linker puts in the GOT's entry
// at an ELF virtual address, or "". It knows the relocations of x86-64 only.
func (m *Module) Import(slot uint64) string {
	m.mu.Lock()
	defer m.unlock()
	n, ok := m.imports()[slot]
	table := m.image.Section(".dynsym")
	if entry := table.Read(uint64(n)*symbolSize, 4); ok && len(entry) == 4 {
		return m.image.Linked(table).Text(uint64(binary.LittleEndian.Uint32(entry)))
	}
	return ""
}

// indexImports gives the number of each entry's symbol.
func (m *Module) indexImports() map[uint64]uint32 {
	imports, le := map[uint64]uint32{}, binary.LittleEndian
	for _, name := range []string{".rela.plt", ".rela.dyn"} {
		table := m.image.Section(name)
		for offset := uint64(0); offset < min(table.Size(), maxSymbols*relocationSize) && len(imports) < maxImports; offset += chunkSize {
			for b := table.Read(offset, chunkSize); len(b) >= relocationSize; b = b[relocationSize:] {
				if kind := elf.R_X86_64(le.Uint32(b[8:])); kind == elf.R_X86_64_JMP_SLOT || kind == elf.R_X86_64_GLOB_DAT {
					imports[le.Uint64(b)] = le.Uint32(b[12:])
				}
			}
		}
	}
	return imports
}
