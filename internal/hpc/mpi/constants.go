package mpi

import (
	"bytes"
	"debug/elf"
	"regexp"
	"strings"
	"sync"
)

// Module is an executable or library, such as a *symbols.Module.
type Module interface {
	Symbol(name string) (address, size uint64, ok bool)
	ReadData(address uint64, n int) []byte
	Programs() []elf.ProgHeader
}

const (
	maxVariable  = 16 << 10 // Intel's configure line has 4.5 KiB
	maxConstants = 32 << 20 // Intel MPI has 15 MiB, code included
	nearby       = 256      // bytes between a format and the constants that fill it in
)

func defines(m Module, symbol string) bool {
	_, _, ok := m.Symbol(symbol)
	return ok
}

// variable returns the text of a character array on one line, or "".
func variable(m Module, symbol string) string {
	address, size, ok := m.Symbol(symbol)
	if !ok {
		return ""
	}
	// conda pads a string with NULs when it shortens a path in it.
	text, _, _ := bytes.Cut(m.ReadData(address, int(min(size, maxVariable))), []byte{0})
	return strings.Join(strings.Fields(strings.ToValidUTF8(string(text), "?")), " ")
}

// constants returns a module's read-only data, which it reads on first use.
type constants func() []byte

func constantsOf(m Module) constants {
	return sync.OnceValue(func() (data []byte) {
		// Older linkers keep the constants in the segment of the code.
		for _, flags := range []elf.ProgFlag{elf.PF_R, elf.PF_R | elf.PF_X} {
			for _, p := range m.Programs() {
				if p.Type == elf.PT_LOAD && p.Flags == flags {
					data = append(data, m.ReadData(p.Vaddr, int(min(p.Filesz, uint64(maxConstants-len(data)))))...)
				}
			}
			if len(data) > 0 {
				break
			}
		}
		return data
	})
}

func (c constants) has(text string) bool { return bytes.Contains(c(), []byte(text)) }

// after returns the start of what follows text.
func (c constants) after(text string) (string, bool) {
	_, rest, ok := bytes.Cut(c(), []byte(text))
	return string(rest[:min(len(rest), nearby)]), ok
}

// near returns the string of that form which is closest to text. A compiler
// keeps the constants of one function together, in no fixed order.
func (c constants) near(text string, form *regexp.Regexp) string {
	data := c()
	at := bytes.Index(data, []byte(text))
	if at < 0 {
		return ""
	}
	// The outermost pieces may be cut short.
	before := bytes.Split(data[max(0, at-nearby):at], []byte{0})[1:]
	after := bytes.Split(data[at:min(len(data), at+len(text)+nearby)], []byte{0})
	after = after[:len(after)-1]
	for i := range max(len(before), len(after)) {
		if i < len(after) && form.Match(after[i]) {
			return string(after[i])
		}
		if j := len(before) - 1 - i; j >= 0 && form.Match(before[j]) {
			return string(before[j])
		}
	}
	return ""
}

// first returns the first string of that form.
func (c constants) first(form *regexp.Regexp) string {
	for piece := range bytes.SplitSeq(c(), []byte{0}) {
		if len(piece) > 0 && len(piece) < nearby && form.Match(piece) {
			return string(piece)
		}
	}
	return ""
}
