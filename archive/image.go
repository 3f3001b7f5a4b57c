package archive

import (
	"encoding/binary"
	"fmt"
	"io"
)

// Image is the registers and memory that a snapshot without a core was made from. It is enough to
// unwind the process again, or to show its stacks in a debugger.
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
	var r imageRecord
	for range n {
		if r, err = r.next(memory); err != nil {
			return nil, err
		}
	}
	return r.read(memory)
}

// EachImage calls use with every image of a memory item, until that fails.
func EachImage(f Finder, item Item, use func(*Image) error) error {
	memory, err := OpenCore(f, item)
	if err != nil {
		return err
	}
	for r := (imageRecord{}); r.offset+r.length < memory.Size(); {
		if r, err = r.next(memory); err != nil {
			return err
		}
		image, err := r.read(memory)
		if err == nil {
			err = use(image)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// imageRecord is the place of an image in a memory item. The zero value comes before the first.
type imageRecord struct {
	number         int
	offset, length int64
}

func (r imageRecord) next(memory *Core) (imageRecord, error) {
	var prefix [lengthSize]byte
	if _, err := memory.ReadAt(prefix[:], r.offset+r.length); err != nil && err != io.EOF {
		return r, err
	}
	r = imageRecord{r.number + 1, r.offset + r.length + lengthSize, int64(binary.LittleEndian.Uint32(prefix[:]))}
	if r.length == 0 || r.length > min(MaxRecordSize, memory.Size()-r.offset) {
		return r, fmt.Errorf("%w: %s has no image %d", ErrDamaged, memory.item, r.number)
	}
	return r, nil
}

func (r imageRecord) read(memory *Core) (*Image, error) {
	record := make([]byte, r.length)
	if _, err := memory.ReadAt(record, r.offset); err != nil {
		return nil, err
	}
	image := new(Image)
	return image, decode(record, image)
}
