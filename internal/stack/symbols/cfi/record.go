package cfi

import (
	"strings"

	"github.com/jobcrash/jobcrash/internal/stack/symbols/cursor"
)

// Pointer encodings: a format in the low half, a base in the high half.
const (
	absolute     = 0x00
	unsignedLEB  = 0x01
	unsigned2    = 0x02
	unsigned4    = 0x03
	signedLEB    = 0x09
	signed2      = 0x0a
	signed4      = 0x0b
	formatMask   = 0x0f
	pcRelative   = 0x10
	dataRelative = 0x30
	baseMask     = 0x70
	omitted      = 0xff
)

const (
	maxCommons     = 256
	maxCommonBytes = 4096
)

// pointer reads an encoded pointer; origin is the address of c's first byte.
func pointer(c *cursor.Cursor, encoding uint8, origin uint64) uint64 {
	if encoding == omitted {
		return 0
	}
	var base uint64
	if encoding&baseMask == pcRelative {
		base = origin + c.Pos()
	}
	switch encoding & formatMask {
	case unsignedLEB:
		return base + c.ULEB()
	case unsigned2:
		return base + c.Uint(2)
	case unsigned4:
		return base + c.Uint(4)
	case signedLEB:
		return base + uint64(c.SLEB())
	case signed2:
		return base + uint64(c.Int(2))
	case signed4:
		return base + uint64(c.Int(4))
	}
	return base + c.U64()
}

// common is a CIE: what the descriptions of many functions share.
type common struct {
	codeAlign     uint64
	dataAlign     int64
	returnAddress uint64
	encoding      uint8
	augmented     bool
	signal        bool
	program       []byte
}

// description is an FDE: the rules of one function.
type description struct {
	*common
	start, size uint64
	origin      uint64 // address of the program
	program     []byte
}

func (t *Table) isCommon(id, size uint64) bool {
	if t.debug {
		return id == ^uint64(0)>>(64-8*size)
	}
	return id == 0
}

func (t *Table) description(record []byte, offset uint64) (description, bool) {
	c := cursor.New(record)
	_, size := c.Length()
	at := offset + c.Pos()
	id := c.Uint(size)
	if c.Short() || t.isCommon(id, size) {
		return description{}, false
	}
	if !t.debug {
		id = at - id
	}
	d := description{common: t.common(id)}
	if d.common == nil {
		return d, false
	}
	origin := t.frames.Address + offset
	d.start, d.size = pointer(c, d.encoding, origin), pointer(c, d.encoding&formatMask, 0)
	if d.augmented {
		c.Skip(c.ULEB())
	}
	d.origin = origin + c.Pos()
	d.program = c.Bytes(c.Left())
	return d, !c.Short()
}

func (t *Table) common(offset uint64) *common {
	found, ok := t.commons[offset]
	if !ok {
		if t.commons == nil || len(t.commons) >= maxCommons {
			t.commons = map[uint64]*common{}
		}
		found = t.parseCommon(t.frames.Read(offset, maxCommonBytes))
		t.commons[offset] = found
	}
	return found
}

func (t *Table) parseCommon(data []byte) *common {
	c := cursor.New(data)
	length, size := c.Length()
	c = cursor.New(c.Bytes(length))
	id, version, augmentation := c.Uint(size), c.U8(), string(c.Text())
	if !t.isCommon(id, size) || version == 0 || version > 4 {
		return nil
	}
	if version == 4 {
		c.Skip(2) // sizes of an address and a segment selector
	}
	cie := &common{codeAlign: c.ULEB(), dataAlign: c.SLEB(), encoding: absolute}
	if version == 1 {
		cie.returnAddress = uint64(c.U8())
	} else {
		cie.returnAddress = c.ULEB()
	}
	cie.signal = strings.Contains(augmentation, "S")
	if cie.augmented = strings.HasPrefix(augmentation, "z"); cie.augmented {
		extra := cursor.New(c.Bytes(c.ULEB()))
		for _, letter := range augmentation {
			switch letter {
			case 'R':
				cie.encoding = extra.U8()
			case 'L':
				extra.Skip(1)
			case 'P':
				pointer(extra, extra.U8(), 0)
			}
		}
	} else if strings.Trim(augmentation, "SBG") != "" {
		return nil
	}
	if cie.program = c.Bytes(c.Left()); c.Short() {
		return nil
	}
	return cie
}
