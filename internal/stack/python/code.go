package python

import (
	"encoding/binary"
	"strings"
)

const (
	// MaxText is how many characters of a name or path are read.
	MaxText      = 1024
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
	cut            bool          // the table's end is missing
	lines          map[int64]int // by offset
}

// code returns the code object at an address, or nil.
func (r *reader) code(address uint64) *code {
	if c, ok := r.codes[address]; ok {
		return c
	}
	b := r.read(address, r.codeSize())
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
	if head := r.read(table+ObjectSize, 8); head == nil {
		c.cut = true
	} else {
		c.table = r.readSome(table+BytesData, min(head.pointer(0), maxLineTable))
		c.cut = uint64(len(c.table)) < head.pointer(0)
	}
	r.codes[address] = c
	return c
}

// text returns the string object at an address, or "".
func (r *reader) text(address uint64) string {
	if text, ok := r.strings[address]; ok {
		return text
	}
	head := r.read(address, StringState+1)
	if head == nil {
		return ""
	}
	state := head[StringState]
	width, compact, ascii := uint64(state>>StringWidth&7), state&(1<<StringCompact) != 0, state&(1<<StringASCII) != 0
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
	for b := r.read(data, min(head.pointer(ObjectSize), MaxText)*width); len(b) > 0; b = b[width:] {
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
		var within bool
		if line, within = r.findLine(c.table, c.firstLine, offset); c.cut && !within {
			r.fail(ErrNoMemory)
			line = 0
		}
		line = max(0, line)
		c.lines[offset] = line
	}
	return line
}
