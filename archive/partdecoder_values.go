package archive

import (
	"math"
	"slices"
	"time"

	"github.com/ugorji/go/codec"
)

// fail ends the reading. Every later value reads as zero, and every list as empty.
func (d *partDecoder) fail() { d.data, d.failed = nil, true }

// argument reads the head of a value of one kind.
func (d *partDecoder) argument(major byte) (n uint64) {
	if len(d.data) == 0 || d.data[0]>>5 != major || d.data[0]&31 > eightByteArgument {
		d.fail()
		return 0
	}
	n, d.data = readArgument(d.data[0]&31, d.data[1:])
	return n
}

func (d *partDecoder) atMost(most uint64, major byte) uint64 {
	n := d.argument(major)
	if n > most {
		d.fail()
		return 0
	}
	return n
}

// length reads the head of a text, a list or a map. Each byte or element must have room in the record.
func (d *partDecoder) length(major byte) int {
	if data := d.data; len(data) > oneByteArgument && data[0]-major<<5 < oneByteArgument {
		d.data = data[1:]
		return int(data[0] & 31)
	}
	n := d.argument(major)
	if n > uint64(len(d.data)) {
		d.fail()
		return 0
	}
	return int(n)
}

// next reads one byte if it is that one.
func (d *partDecoder) next(code byte) bool {
	if len(d.data) == 0 || d.data[0] != code {
		return false
	}
	d.data = d.data[1:]
	return true
}

func (d *partDecoder) int() int {
	if len(d.data) > 0 && d.data[0]>>5 == majorNegative {
		return -1 - int(d.atMost(math.MaxInt-1, majorNegative))
	}
	return int(d.atMost(math.MaxInt, majorUnsigned))
}

func (d *partDecoder) bool() bool {
	value := d.next(trueCode)
	if !value && !d.next(falseCode) {
		d.fail()
	}
	return value
}

// bytes reads a text, which it does not copy.
func (d *partDecoder) bytes() (text []byte) {
	n := d.length(majorText)
	text, d.data = d.data[:n], d.data[n:]
	return text
}

func (d *partDecoder) text(old string) string {
	if text := d.bytes(); string(text) != old {
		return string(text)
	}
	return old
}

func (d *partDecoder) texts(old []string) []string {
	return list(d, old, func(s *string) { *s = d.text(*s) })
}

func (d *partDecoder) time() (t time.Time) {
	if !d.next(timeTag) || t.UnmarshalText(d.bytes()) != nil {
		d.fail()
	}
	if t.Nanosecond() == 0 {
		return t.UTC()
	}
	return t.UTC().Round(time.Microsecond) // as the library does
}

// list decodes each element over the one that old has in its place.
func list[T any](d *partDecoder, old []T, element func(*T)) []T {
	n := d.length(majorArray)
	all := old[:0]
	for i := 0; i < n && !d.failed; i++ {
		all = slices.Grow(all, min(n-i, 1024))[:i+1]
		element(&all[i])
	}
	return all
}

// reuse returns a zero value, which is at p unless that is nil, and what was there.
func reuse[T any](p *T) (_ *T, old T) {
	if p == nil {
		return new(T), old
	}
	old, *p = *p, old
	return p, old
}

// skip passes over one value. Half of the limit on depth is left for the levels above it.
func (d *partDecoder) skip(depth int) {
	if len(d.data) == 0 || depth > MaxRecordDepth/2 {
		d.fail()
		return
	}
	switch major := d.data[0] >> 5; major {
	case majorBytes, majorText:
		n := d.length(major)
		d.data = d.data[n:]
	case majorArray, majorMap:
		for range d.length(major) << (major - majorArray) {
			d.skip(depth + 1)
		}
	case majorTag:
		d.argument(major)
		d.skip(depth + 1)
	default:
		d.argument(major)
	}
}

// other has the library decode into v the field whose key has just been read, and which began at field.
func (d *partDecoder) other(field []byte, v any) bool {
	if d.skip(0); d.failed {
		return false
	}
	d.field = append(append(d.field[:0], mapOfOne), field[:len(field)-len(d.data)]...)
	if d.library == nil {
		d.library = codec.NewDecoderBytes(nil, cbor)
	}
	if d.library.ResetBytes(d.field); d.library.Decode(v) != nil {
		d.fail()
	}
	return !d.failed
}
