package mpiobject

import (
	"debug/elf"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/internal/stack/symbols"
)

// code finds the hidden variables of a stripped library through the functions that use them.
type code struct {
	module *symbols.Module
	used   map[string][]uint64
}

func (c *Cache) codeOf(m *symbols.Module) *code {
	const maxModules = 16
	if c.code[m] == nil {
		if c.code == nil || len(c.code) >= maxModules {
			c.code = map[*symbols.Module]*code{}
		}
		c.code[m] = &code{module: m, used: map[string][]uint64{}}
	}
	return c.code[m]
}

// places returns the ELF virtual addresses at which a variable may be: that of its symbol, or else those that some
// functions use. The caller must recognise the variable in memory.
func (c *code) places(variable string, functions ...string) []uint64 {
	if address, _, ok := c.module.Symbol(variable); ok {
		return []uint64{address}
	}
	key := strings.Join(functions, " ")
	if _, known := c.used[key]; !known {
		c.used[key] = c.variablesOf(functions)
	}
	return c.used[key]
}

// variablesOf looks for x86-64's operands "ADDRESS(%rip)" in functions and in those that they call, nearest first.
// It matches bytes and decodes nothing, since a false find does no harm.
func (c *code) variablesOf(functions []string) (found []uint64) {
	const (
		maxFunctions, maxFound, maxLength, guessedLength = 16, 64, 16 << 10, 4 << 10
		lea, load, add, call, jump                       = 0x8d, 0x8b, 0x03, 0xe8, 0xe9
	)
	type function struct{ start, length uint64 }
	var queue []function
	for _, name := range functions {
		if start, length, ok := c.module.Symbol(name); ok {
			queue = append(queue, function{start, min(length, maxLength)})
		}
	}
	for i := 0; i < len(queue); i++ {
		text := c.module.ReadData(queue[i].start, int(queue[i].length))
		for at := 0; at+4 <= len(text) && len(found) < maxFound; at++ {
			target := queue[i].start + uint64(at+4) + uint64(int32(binary.LittleEndian.Uint32(text[at:])))
			switch {
			case at >= 3 && text[at-3]&0xfb == 0x48 && slices.Contains([]byte{lea, load, add}, text[at-2]) && text[at-1]&0xc7 == 5:
				if text[at-2] != lea {
					target = block(c.module.ReadData(target, 8)).word(0) // a slot of the GOT
				}
				if c.isIn(elf.PF_W, target) && !slices.Contains(found, target) {
					found = append(found, target)
				}
			case at >= 1 && (text[at-1] == call || text[at-1] == jump) && len(queue) < maxFunctions && target%16 == 0 && c.isIn(elf.PF_X, target):
				if !slices.ContainsFunc(queue, func(f function) bool { return target-f.start < f.length }) {
					queue = append(queue, function{target, guessedLength})
				}
			}
		}
	}
	return found
}

func (c *code) isIn(flag elf.ProgFlag, address uint64) bool {
	return slices.ContainsFunc(c.module.Programs(), func(p elf.ProgHeader) bool {
		return p.Type == elf.PT_LOAD && p.Flags&flag != 0 && address-p.Vaddr < p.Memsz
	})
}
