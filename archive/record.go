package archive

import (
	"fmt"
	"math"

	"github.com/ugorji/go/codec"
)

// Limits on one CBOR record. An element takes one byte to write and up to a few
// hundred once decoded, so the size alone would not bound memory.
const (
	MaxRecordSize     = 128 << 20
	MaxRecordElements = 4 << 20
	MaxRecordDepth    = 32
)

var (
	cbor = &codec.CborHandle{TimeRFC3339: true}
	// strictCBOR refuses a field that it does not know.
	strictCBOR = func() *codec.CborHandle {
		h := &codec.CborHandle{TimeRFC3339: true}
		h.ErrorIfNoField = true
		return h
	}()
)

func encode(v any) ([]byte, error) {
	var data []byte
	if err := codec.NewEncoderBytes(&data, cbor).Encode(v); err != nil {
		return nil, err
	}
	return data, checkRecordLimits(data)
}

func decode(data []byte, v any) error {
	if err := checkRecordLimits(data); err != nil {
		return err
	}
	if err := codec.NewDecoderBytes(data, cbor).Decode(v); err != nil {
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return nil
}

// The parts of a CBOR head that say how much follows.
const (
	majorBytes, majorText, majorArray, majorMap, majorTag = 2, 3, 4, 5, 6

	oneByteArgument, eightByteArgument, indefinite = 24, 27, 31
	breakCode                                      = 0xff
)

// checkRecordLimits walks a record's heads. The decoder's own limit on depth does
// not cover the unknown fields that it skips.
func checkRecordLimits(data []byte) error {
	if len(data) > MaxRecordSize {
		return fmt.Errorf("%w: a record of %d bytes; the most is %d", ErrLimit, len(data), MaxRecordSize)
	}
	left := []uint64{1} // elements still to come in each open container
	for elements := 0; len(data) > 0 && len(left) > 0; elements++ {
		if elements == MaxRecordElements || len(left) > MaxRecordDepth {
			return fmt.Errorf("%w: a record of more than %d elements or %d levels", ErrLimit, MaxRecordElements, MaxRecordDepth)
		}
		head := data[0]
		var argument uint64
		argument, data = readArgument(head&31, data[1:])
		left[len(left)-1]--
		switch major := head >> 5; {
		case head == breakCode && left[len(left)-1] > MaxRecordSize:
			left[len(left)-1] = 0
		case head == breakCode:
			return fmt.Errorf("%w: a stray break in a record", ErrDamaged)
		case head&31 == indefinite:
			left = append(left, math.MaxUint64)
		case major == majorBytes, major == majorText:
			data = data[min(argument, uint64(len(data))):]
		case major == majorArray, major == majorMap:
			if argument > uint64(len(data)) {
				return fmt.Errorf("%w: a record ends within a list", ErrDamaged)
			}
			left = append(left, argument<<(major-majorArray))
		case major == majorTag:
			left = append(left, 1)
		}
		for len(left) > 0 && left[len(left)-1] == 0 {
			left = left[:len(left)-1]
		}
	}
	return nil
}

func readArgument(info byte, data []byte) (argument uint64, rest []byte) {
	if info < oneByteArgument || info > eightByteArgument {
		return uint64(info), data
	}
	width := min(1<<(info-oneByteArgument), len(data))
	for _, b := range data[:width] {
		argument = argument<<8 | uint64(b)
	}
	return argument, data[width:]
}

// EncodePart returns the record of a part, for Writer.WritePartRecord.
func EncodePart(p *Part) (record []byte, err error) {
	p.Inspect(func() {
		if err = p.check(); err != nil {
			err = fmt.Errorf("part %s: %w", p.ID, err)
		} else {
			record, err = encode(p)
		}
	})
	return record, err
}
