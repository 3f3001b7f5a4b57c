// Package cursor decodes the little-endian numbers and strings of ELF and DWARF.
// Reading past the end yields zeros and sets a flag, so a parser checks once a record.
package cursor

import (
	"bytes"
	"encoding/binary"
)

// Cursor is a position in a slice of bytes.
type Cursor struct {
	data  []byte
	pos   int
	short bool
}

// New returns a cursor at the start of data.
func New(data []byte) *Cursor { return &Cursor{data: data} }

// Short reports whether any read went past the end.
func (c *Cursor) Short() bool { return c.short }

// Pos is the number of bytes before the cursor.
func (c *Cursor) Pos() uint64 { return uint64(c.pos) }

// Left is the number of bytes after the cursor.
func (c *Cursor) Left() uint64 { return uint64(len(c.data) - c.pos) }

// Seek moves to pos.
func (c *Cursor) Seek(pos uint64) {
	c.pos = 0
	c.Skip(pos)
}

// Skip moves n bytes on.
func (c *Cursor) Skip(n uint64) { c.Bytes(n) }

// Bytes returns the next n bytes without copying them, or nil.
func (c *Cursor) Bytes(n uint64) []byte {
	if n > c.Left() {
		c.pos, c.short = len(c.data), true
		return nil
	}
	start := c.pos
	c.pos += int(n)
	return c.data[start:c.pos]
}

// U8 reads a byte.
func (c *Cursor) U8() uint8 {
	if c.pos >= len(c.data) {
		c.short = true
		return 0
	}
	c.pos++
	return c.data[c.pos-1]
}

// U16 reads two bytes.
func (c *Cursor) U16() uint16 { return uint16(c.Uint(2)) }

// U32 reads four bytes.
func (c *Cursor) U32() uint32 { return uint32(c.Uint(4)) }

// U64 reads eight bytes.
func (c *Cursor) U64() uint64 { return c.Uint(8) }

// Uint reads an unsigned number of size bytes.
func (c *Cursor) Uint(size uint64) uint64 {
	b := c.Bytes(size)
	switch len(b) {
	case 4:
		return uint64(binary.LittleEndian.Uint32(b))
	case 8:
		return binary.LittleEndian.Uint64(b)
	}
	var v uint64
	for i, x := range b {
		v |= uint64(x) << (8 * i)
	}
	return v
}

// Int reads a signed number of one to eight bytes.
func (c *Cursor) Int(size uint64) int64 {
	spare := 64 - 8*size
	return int64(c.Uint(size)<<spare) >> spare
}

// ULEB reads an unsigned LEB128 number.
func (c *Cursor) ULEB() uint64 {
	v, _ := c.leb()
	return v
}

// SLEB reads a signed LEB128 number.
func (c *Cursor) SLEB() int64 {
	v, bits := c.leb()
	if bits >= 64 {
		return int64(v)
	}
	return int64(v<<(64-bits)) >> (64 - bits)
}

func (c *Cursor) leb() (v uint64, bits uint) {
	for {
		b := c.U8()
		v |= uint64(b&0x7f) << bits
		bits += 7
		if b < 0x80 {
			return v, bits
		}
	}
}

// Text reads up to and over a NUL, and returns what came before it.
func (c *Cursor) Text() []byte {
	n := bytes.IndexByte(c.data[c.pos:], 0)
	if n < 0 {
		c.pos, c.short = len(c.data), true
		return nil
	}
	return c.Bytes(uint64(n) + 1)[:n]
}

// Length reads the length that opens a DWARF record, which also says whether
// the record's offsets take four bytes or eight.
func (c *Cursor) Length() (length, offsetSize uint64) {
	if length = c.Uint(4); length == 0xffffffff {
		return c.U64(), 8
	}
	return length, 4
}
