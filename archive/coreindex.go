package archive

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// Limits on a core.
const (
	MaxCoreSize  = 64 << 40
	MaxBlockSize = 4 << 20
)

// coreIndex says where each byte of a core is. What no extent covers is zero.
type coreIndex struct {
	Size int64 `codec:"size"`
	// Encodings and Items are the tables that blocks refer to. Item 0 is the
	// core itself, and item n is Items[n-1].
	Encodings []string `codec:"encodings"`
	Items     []Item   `codec:"items,omitempty"`
	// Blocks and Extents are rows of unsigned varints: a large core has millions.
	Blocks  []byte `codec:"blocks"`
	Extents []byte `codec:"extents"`
}

// block is an independently encoded run of bytes in an item's blocks entry.
type block struct {
	item, encoding int64
	offset, length int64 // as stored
	size           int64 // decoded
	crc            int64 // CRC-32C of the stored bytes
}

func (b *block) row() []*int64 {
	return []*int64{&b.item, &b.encoding, &b.offset, &b.length, &b.size, &b.crc}
}

// extent maps length bytes of the core at offset to a block's bytes at start.
type extent struct {
	offset, length int64
	block, start   int64
}

func (e *extent) row() []*int64 { return []*int64{&e.offset, &e.length, &e.block, &e.start} }

func appendRow(rows []byte, row []*int64) []byte {
	for _, field := range row {
		rows = binary.AppendUvarint(rows, uint64(*field))
	}
	return rows
}

func readRow(rows []byte, row []*int64) ([]byte, error) {
	for _, field := range row {
		value, n := binary.Uvarint(rows)
		if n <= 0 || value > MaxCoreSize {
			return nil, errors.New("a number is cut short or too large")
		}
		*field, rows = int64(value), rows[n:]
	}
	return rows, nil
}

// format returns the first format that has the encodings of all the blocks.
func (x *coreIndex) format() int {
	var b block
	for rows, row := x.Blocks, b.row(); len(rows) > 0; {
		rows, _ = readRow(rows, row) // this package wrote them
		name := x.Encodings[b.encoding]
		if _, old := wholeBlockPredictors[name]; !old && !slices.Contains(encodingNames[:encodingPieces], name) {
			return FormatVersion
		}
	}
	return firstFormat
}

// parse returns the index's rows, having checked that all they refer to exists.
func (x *coreIndex) parse() (blocks []block, extents []extent, err error) {
	if x.Size < 0 || x.Size > MaxCoreSize {
		return nil, nil, fmt.Errorf("a core of %d bytes", x.Size)
	}
	var b block
	for rows, row := x.Blocks, b.row(); len(rows) > 0; blocks = append(blocks, b) {
		if rows, err = readRow(rows, row); err != nil {
			return nil, nil, err
		}
		if b.item > int64(len(x.Items)) || b.encoding >= int64(len(x.Encodings)) ||
			b.size > MaxBlockSize || b.length > MaxBlockSize {
			return nil, nil, fmt.Errorf("block %d is out of bounds", len(blocks))
		}
	}
	var e extent
	var end int64
	for rows, row := x.Extents, e.row(); len(rows) > 0; extents = append(extents, e) {
		if rows, err = readRow(rows, row); err != nil {
			return nil, nil, err
		}
		if e.offset < end || e.length == 0 || e.offset+e.length > x.Size ||
			e.block >= int64(len(blocks)) || e.start+e.length > blocks[e.block].size {
			return nil, nil, fmt.Errorf("extent %d is out of bounds", len(extents))
		}
		end = e.offset + e.length
	}
	return blocks, extents, nil
}
