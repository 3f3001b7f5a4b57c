package symbols

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"

	"github.com/ulikunitz/xz"

	"github.com/jobcrash/jobcrash/internal/stack/symbols/cursor"
	"github.com/jobcrash/jobcrash/internal/stack/symbols/elffile"
)

const maxMiniDebug = 32 << 20

// miniDebug unpacks .gnu_debugdata, where Fedora and its kin keep the symbols
// of a stripped file's local functions.
func (m *Module) miniDebug() *elffile.File {
	section := m.image.Section(".gnu_debugdata")
	if section == nil {
		return nil
	}
	image, err := m.cache.unpackELF(section.Read(0, maxMiniDebug))
	if err != nil {
		m.report("%s has a corrupt or oversized .gnu_debugdata section (%v), so names may be missing.", m.Path, err)
	}
	return image
}

func (c *Cache) unpackELF(packed []byte) (*elffile.File, error) {
	if hasHugeDictionary(packed) {
		return nil, errors.New("its dictionary exceeds 64 MiB")
	}
	r, err := xz.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(r, maxMiniDebug))
	if err != nil {
		return nil, err
	}
	return elffile.Open(bytes.NewReader(data), int64(len(data)), c.budget)
}

// hasHugeDictionary looks at everything that could be the header of an xz
// block, since the decoder allocates whatever one asks for, up to 4 GiB.
func hasHugeDictionary(packed []byte) bool {
	const largest = 28 // encodes 64 MiB, which xz -9 uses
	for ; len(packed) >= 4; packed = packed[4:] {
		size, flags := int(packed[0])*4, packed[1]
		if size == 0 || flags&0x3f != 0 || size+4 > len(packed) || crc32.ChecksumIEEE(packed[:size]) != binary.LittleEndian.Uint32(packed[size:]) {
			continue
		}
		c := cursor.New(packed[2:size])
		for sizes := flags >> 6; sizes != 0; sizes &= sizes - 1 {
			c.ULEB()
		}
		c.Skip(2) // the filter and the size of its one property
		if c.U8() > largest {
			return true
		}
	}
	return false
}
