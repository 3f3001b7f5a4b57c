package python

import (
	"encoding/binary"
	"strings"
)

const (
	maxText      = 1024 // characters of a name or path
	maxLineTable = 4 << 20
	// instructionSize is the unit in which code objects count.
	instructionSize = 2
)

// code is what is kept of a code object.
type code struct {
	name, file     string
	instructions   uint64 // their address
	firstTraceable int64  // the offset at which a frame has begun
	firstLine      int
	table          []byte
	lines          map[int64]int // by offset
}

// code returns the code object at an address, or nil.
func (r *reader) code(address uint64) *code {
	if c, ok := r.codes[address]; ok {
		return c
	}
	b := r.read(address, r.codeFirstTraceable+4)
	if b == nil || b.pointer(objectType) != r.codeType {
		r.fail(ErrDamaged)
		return nil
	}
	c := &code{
		name: r.text(b.pointer(r.codeName)), file: r.text(b.pointer(r.codeFile)),
		instructions: address + r.codeInstructions, firstTraceable: int64(b.int(r.codeFirstTraceable)) * instructionSize,
		firstLine: b.int(r.codeFirstLine), lines: map[int64]int{},
	}
	if c.name == "" {
		c.name = "???" // as faulthandler has it
	}
	table := b.pointer(r.codeLines)
	c.table = r.read(table+bytesData, min(r.pointerAt(table+objectSize), maxLineTable))
	r.codes[address] = c
	return c
}

// text returns the string object at an address, or "".
func (r *reader) text(address uint64) string {
	if text, ok := r.strings[address]; ok {
		return text
	}
	head := r.read(address, stringState+1)
	if head == nil {
		return ""
	}
	state := head[stringState]
	width, compact, ascii := uint64(state>>2&7), state&(1<<5) != 0, state&(1<<6) != 0
	data := address + r.unicodeText
	switch {
	case width != 1 && width != 2 && width != 4:
		r.fail(ErrDamaged)
		return ""
	case !compact: // an instance of a subclass
		data = r.pointerAt(data)
	case ascii:
		data = address + r.asciiText
	}
	var text strings.Builder
	for b := r.read(data, min(head.pointer(objectSize), maxText)*width); len(b) > 0; b = b[width:] {
		var character [4]byte
		copy(character[:], b[:width])
		text.WriteRune(rune(binary.LittleEndian.Uint32(character[:])))
	}
	r.strings[address] = text.String()
	return text.String()
}

// line returns the line of the instruction at an offset, or 0.
func (r *reader) line(c *code, offset int64) int {
	line, ok := c.lines[offset]
	if !ok && r.spend(uint64(len(c.table))) {
		line = max(0, findLine(c.table, c.firstLine, offset))
		c.lines[offset] = line
	}
	return line
}

// findLine decodes a location table. Each entry covers up to eight instructions
// and begins with the only byte that has the top bit set. Its form says how the
// line changes; the rest is columns.
func findLine(table []byte, line int, offset int64) int {
	const oneLine, noColumns, long, noLocation = 10, 13, 14, 15
	for i, b := range table {
		if b&0x80 == 0 {
			continue
		}
		form := int(b >> 3 & 15)
		switch {
		case form == noColumns || form == long:
			line += signedVarint(table[i+1:])
		case form >= oneLine && form < noColumns:
			line += form - oneLine
		}
		if offset -= int64(b&7+1) * instructionSize; offset < 0 {
			if form == noLocation {
				return 0
			}
			return line
		}
	}
	return 0
}

// signedVarint reads six bits a byte, the lowest first. The lowest bit is the sign.
func signedVarint(data []byte) int {
	value := 0
	for i, b := range data[:min(len(data), 6)] {
		if value |= int(b&63) << (6 * i); b&64 == 0 {
			break
		}
	}
	if value&1 != 0 {
		return -(value >> 1)
	}
	return value >> 1
}
