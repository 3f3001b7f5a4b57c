package archive

import (
	"fmt"

	"github.com/ugorji/go/codec"
)

// Limits on one CBOR record. An element takes one byte to write and up to a few
// hundred once decoded, so the size alone would not bound memory.
const (
	MaxRecordSize     = 128 << 20
	MaxRecordElements = 4 << 20
	MaxRecordDepth    = 32
)

var cbor = func() *codec.CborHandle {
	h := &codec.CborHandle{TimeRFC3339: true}
	h.MaxDepth = MaxRecordDepth
	return h
}()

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

// checkRecordLimits counts CBOR heads, stepping over the bytes of strings.
func checkRecordLimits(data []byte) error {
	if len(data) > MaxRecordSize {
		return fmt.Errorf("%w: a record of %d bytes; the most is %d", ErrLimit, len(data), MaxRecordSize)
	}
	const byteString, textString, oneByteArgument, eightByteArgument = 2, 3, 24, 27
	for elements := 0; len(data) > 0; elements++ {
		if elements == MaxRecordElements {
			return fmt.Errorf("%w: a record of more than %d elements", ErrLimit, MaxRecordElements)
		}
		major, argument := data[0]>>5, uint64(data[0]&31)
		data = data[1:]
		if argument > eightByteArgument {
			argument = 0
		} else if argument >= oneByteArgument {
			width := min(1<<(argument-oneByteArgument), len(data))
			argument = 0
			for _, b := range data[:width] {
				argument = argument<<8 | uint64(b)
			}
			data = data[width:]
		}
		if major == byteString || major == textString {
			data = data[min(argument, uint64(len(data))):]
		}
	}
	return nil
}

// EncodePart returns the record of a part, for Writer.WritePartRecord.
func EncodePart(p *Part) ([]byte, error) {
	if err := p.check(); err != nil {
		return nil, fmt.Errorf("part %s: %w", p.ID, err)
	}
	return encode(p)
}
