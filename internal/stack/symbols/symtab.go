package symbols

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"iter"
	"math"
	"slices"
	"sort"
	"strings"

	"github.com/jobcrash/jobcrash/internal/stack/symbols/elffile"
)

const (
	symbolSize   = 24
	chunkSize    = symbolSize << 12
	maxSymbols   = 16 << 20
	maxFunctions = 1 << 20
	maxAliases   = 64
)

// symbolTable is a .symtab or .dynsym. Its names stay in the file.
type symbolTable struct{ entries, names *elffile.Section }

type symbol struct {
	address uint64
	size    uint32
	name    uint32
	info    uint8
	table   uint8
}

func (m *Module) openSymbolTables() []symbolTable {
	var tables []symbolTable
	add := func(f *elffile.File, name string) bool {
		entries := f.Section(name)
		if entries != nil {
			tables = append(tables, symbolTable{entries, f.Linked(entries)})
		}
		return entries != nil
	}
	add(m.image, ".dynsym")
	if !add(m.image, ".symtab") && !add(m.splitDebug().image, ".symtab") {
		add(m.miniDebug(), ".symtab")
	}
	return tables
}

// defined yields the symbols that stand for an address in the module.
func (t symbolTable) defined() iter.Seq[symbol] {
	return func(yield func(symbol) bool) {
		for offset := uint64(0); offset < min(t.entries.Size(), maxSymbols*symbolSize); offset += chunkSize {
			for b := t.entries.Read(offset, chunkSize); len(b) >= symbolSize; b = b[symbolSize:] {
				le := binary.LittleEndian
				s := symbol{name: le.Uint32(b), info: b[4], address: le.Uint64(b[8:]), size: uint32(min(le.Uint64(b[16:]), math.MaxUint32))}
				section := elf.SectionIndex(le.Uint16(b[6:]))
				if section != elf.SHN_UNDEF && section != elf.SHN_ABS && s.name != 0 && elf.ST_TYPE(s.info) != elf.STT_TLS && !yield(s) {
					return
				}
			}
		}
	}
}

// Symbol returns the ELF virtual address and size of a symbol that the module defines.
func (m *Module) Symbol(name string) (address, size uint64, ok bool) {
	m.mu.Lock()
	defer m.unlock()
	s := remember(&m.symbols, name, func(name string) symbol {
		for _, t := range m.tables() {
			if offsets := t.offsetsOf(name); len(offsets) > 0 {
				for s := range t.defined() {
					if offsets[uint64(s.name)] {
						return s
					}
				}
			}
		}
		return symbol{}
	})
	return s.address, uint64(s.size), s.name != 0
}

// Mentions reports whether the module imports or exports a symbol, or if it
// is a static program, holds it.
func (m *Module) Mentions(name string) bool {
	m.mu.Lock()
	defer m.unlock()
	return remember(&m.mentions, name, func(name string) bool {
		return len(symbolTable{names: cmp.Or(m.image.Section(".dynstr"), m.image.Section(".strtab"))}.offsetsOf(name)) > 0
	})
}

// offsetsOf returns where the string table spells name, alone or with a
// version. A name may be the tail of a longer one.
func (t symbolTable) offsetsOf(name string) map[uint64]bool {
	offsets, want := map[uint64]bool{}, []byte(name)
	for offset := uint64(0); name != "" && offset < t.names.Size() && len(offsets) < maxFunctions; offset += chunkSize {
		chunk := t.names.Read(offset, chunkSize+uint64(len(want)))
		for at := 0; ; at++ {
			i := bytes.Index(chunk[at:], want)
			if at += i; i < 0 || at+len(want) >= len(chunk) {
				break
			}
			if next := chunk[at+len(want)]; next == 0 || next == '@' {
				offsets[offset+uint64(at)] = true
			}
		}
	}
	return offsets
}

// functionIndex finds the function symbols at an address.
type functionIndex struct {
	tables  []symbolTable
	symbols []symbol // sorted by address
	longest uint64
}

func (m *Module) indexFunctions() *functionIndex {
	const indirectFunction = elf.STT_LOOS
	x := &functionIndex{tables: m.tables()}
	for i, t := range x.tables {
		for s := range t.defined() {
			// Assembly code often has a size and no type.
			if kind := elf.ST_TYPE(s.info); kind != elf.STT_FUNC && kind != indirectFunction && (kind != elf.STT_NOTYPE || s.size == 0) {
				continue
			}
			if len(x.symbols) == maxFunctions {
				m.report("%s has more than %d function symbols, so names may be missing.", m.Path, maxFunctions)
				break
			}
			s.table = uint8(i)
			x.symbols, x.longest = append(x.symbols, s), max(x.longest, uint64(s.size))
		}
	}
	slices.SortFunc(x.symbols, func(a, b symbol) int { return cmp.Compare(a.address, b.address) })
	return x
}

// covering returns the nearest symbols whose size covers address. One without
// a size covers only its own address.
func (x *functionIndex) covering(address uint64) []symbol {
	var found []symbol
	i := sort.Search(len(x.symbols), func(i int) bool { return x.symbols[i].address > address }) - 1
	for ; i >= 0 && address-x.symbols[i].address <= x.longest && len(found) < maxAliases; i-- {
		s := x.symbols[i]
		if len(found) > 0 && s.address != found[0].address {
			break
		}
		if address-s.address < uint64(max(s.size, 1)) {
			found = append(found, s)
		}
	}
	return found
}

func (x *functionIndex) at(address uint64) []alias {
	var aliases []alias
	for _, s := range x.covering(address) {
		if name := x.tables[s.table].names.Text(uint64(s.name)); name != "" {
			aliases = append(aliases, alias{name, elf.ST_BIND(s.info)})
		}
	}
	return aliases
}

// FunctionNames returns all the symbols of the function that covers an ELF virtual address, as the linker spells them.
func (m *Module) FunctionNames(address uint64) (names []string) {
	m.mu.Lock()
	defer m.unlock()
	for _, a := range m.functions().at(address) {
		name, _, _ := strings.Cut(a.name, "@")
		names = append(names, name)
	}
	return names
}

// FunctionStart returns the ELF virtual address of the function symbol that covers address.
func (m *Module) FunctionStart(address uint64) (start uint64, ok bool) {
	m.mu.Lock()
	defer m.unlock()
	if found := m.functions().covering(address); len(found) > 0 {
		return found[0].address, true
	}
	return 0, false
}
