package mpiobject

import (
	"debug/elf"
	"encoding/binary"
	"slices"

	"github.com/jobcrash/jobcrash/internal/stack/symbols"
)

// code finds the hidden variables of a stripped library through the functions that use them.
type code struct {
	module *symbols.Module
	used   map[function][]uint64
}

func (c *Cache) codeOf(m *symbols.Module) *code {
	const maxModules = 16
	if c.code[m] == nil {
		if c.code == nil || len(c.code) >= maxModules {
			c.code = map[*symbols.Module]*code{}
		}
		c.code[m] = &code{module: m, used: map[function][]uint64{}}
	}
	return c.code[m]
}

// places returns the ELF virtual addresses at which a variable may be: that of its symbol, or else those that some
// functions use. The caller must recognise the variable in memory.
func (c *code) places(variable string, functions ...string) []uint64 {
	if address, _, ok := c.module.Symbol(variable); ok {
		return []uint64{address}
	}
	var all []uint64
	for _, name := range functions {
		if start, length, ok := c.module.Symbol(name); ok {
			all = append(all, c.usedBy(function{start, min(length, maxLength)})...)
		}
	}
	return all
}

type function struct{ start, length uint64 }

// A function without a symbol is taken to have guessedLength.
const maxLength, guessedLength = 64 << 10, 4 << 10

func (c *code) usedBy(f function) []uint64 {
	const maxRemembered = 256
	if _, known := c.used[f]; !known {
		if len(c.used) >= maxRemembered {
			clear(c.used)
		}
		c.used[f] = c.scan(f)
	}
	return c.used[f]
}

// scan looks for x86-64's operands "ADDRESS(%rip)" in a function, and then adds those that its callees use most.
// It matches bytes and decodes nothing, since a false find does no harm.
func (c *code) scan(f function) (found []uint64) {
	const (
		maxFunctions, maxFound     = 32, 32
		lea, load, add, call, jump = 0x8d, 0x8b, 0x03, 0xe8, 0xe9
	)
	queue, uses := []function{f}, map[uint64]int{}
	own := 0
	for i := 0; i < len(queue); i++ {
		text := c.module.ReadData(queue[i].start, int(queue[i].length))
		for at := 0; at+4 <= len(text); at++ {
			target := queue[i].start + uint64(at+4) + uint64(int32(binary.LittleEndian.Uint32(text[at:])))
			switch {
			case at >= 3 && text[at-3]&0xfb == 0x48 && slices.Contains([]byte{lea, load, add}, text[at-2]) && text[at-1]&0xc7 == 5:
				if text[at-2] != lea {
					target = block(c.module.ReadData(target, 8)).word(0) // a slot of the GOT
				}
				if c.isIn(elf.PF_W, target) {
					if uses[target]++; uses[target] == 1 {
						found = append(found, target)
					}
				}
			case at >= 1 && (text[at-1] == call || text[at-1] == jump) && len(queue) < maxFunctions && target%16 == 0 && c.isIn(elf.PF_X, target):
				if !slices.ContainsFunc(queue, func(f function) bool { return target-f.start < f.length }) {
					queue = append(queue, function{target, guessedLength})
				}
			}
		}
		if i == 0 {
			own = len(found)
		}
	}
	slices.SortStableFunc(found[own:], func(a, b uint64) int { return uses[b] - uses[a] })
	return found[:min(len(found), min(own, 4*maxFound)+maxFound)]
}

func (c *code) isIn(flag elf.ProgFlag, address uint64) bool {
	return slices.ContainsFunc(c.module.Programs(), func(p elf.ProgHeader) bool {
		return p.Type == elf.PT_LOAD && p.Flags&flag != 0 && address-p.Vaddr < p.Memsz
	})
}
