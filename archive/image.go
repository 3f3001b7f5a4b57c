package archive

import (
	"encoding/binary"
	"fmt"
	"io"
)

// Image is the little of a process that a snapshot without a core was made from:
// enough to unwind it again, or to show its stacks in a debugger.
type Image struct {
	Threads  []ThreadState `codec:"threads"`
	Mappings []Mapping     `codec:"mappings,omitempty"`
	Segments []Segment     `codec:"segments,omitempty"`
}

// ThreadState is a thread's general registers, by DWARF number. The program
// counter is 16 on x86-64 and 32 on arm64.
type ThreadState struct {
	ID        int            `codec:"id"`
	Registers map[int]uint64 `codec:"registers"`
}

// Mapping is a range of addresses backed by a file, or by "[vdso]".
type Mapping struct {
	Start  uint64 `codec:"start"`
	End    uint64 `codec:"end"`
	Offset uint64 `codec:"offset,omitempty"`
	Path   string `codec:"path"`
}

// Segment is a copy of a range of memory.
type Segment struct {
	Address uint64 `codec:"address"`
	Data    []byte `codec:"data"`
}

const lengthSize = 4

// EncodeImage returns an image's record behind its length. A memory item is a
// run of these, written with Writer.WriteCore.
func EncodeImage(image *Image) ([]byte, error) {
	record, err := encode(image)
	return append(binary.LittleEndian.AppendUint32(nil, uint32(len(record))), record...), err
}

// ReadImage returns the nth image of a memory item, counted from 1.
func ReadImage(f Finder, item Item, n int) (*Image, error) {
	memory, err := OpenCore(f, item)
	if err != nil {
		return nil, err
	}
	var offset, length int64
	for range n {
		var prefix [lengthSize]byte
		offset += length
		if _, err := memory.ReadAt(prefix[:], offset); err != nil && err != io.EOF {
			return nil, err
		}
		offset, length = offset+lengthSize, int64(binary.LittleEndian.Uint32(prefix[:]))
		if length == 0 || length > min(MaxRecordSize, memory.Size()-offset) {
			return nil, fmt.Errorf("%w: %s has no image %d", ErrDamaged, item, n)
		}
	}
	record := make([]byte, length)
	if _, err := memory.ReadAt(record, offset); err != nil {
		return nil, err
	}
	image := new(Image)
	return image, decode(record, image)
}
