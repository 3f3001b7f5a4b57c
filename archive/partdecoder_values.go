package archive

import (
	"math"
	"slices"
	"time"

	"github.com/ugorji/go/codec"
)

// fail ends the reading. Every later value reads as zero, and every list as empty.
func (d *partDecoder) fail() { d.at, d.failed = len(d.data), true }

// require is for what the library would read in another way. It merges a list or a struct that is given twice.
func (d *partDecoder) require(ok bool) {
	if !ok {
		d.fail()
	}
}

// peek returns the next head, which at the end is one that no value has.
func (d *partDecoder) peek() byte {
	if d.at < len(d.data) {
		return d.data[d.at]
	}
	return breakCode
}

// argument reads the head of a value of one kind.
func (d *partDecoder) argument(major byte) uint64 {
	info := d.peek() - major<<5
	if info > eightByteArgument {
		d.fail()
		return 0
	}
	n, rest := readArgument(info, d.data[d.at+1:])
	if info >= oneByteArgument && len(d.data)-d.at <= 1<<(info-oneByteArgument) {
		d.fail()
		return 0
	}
	d.at = len(d.data) - len(rest)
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
	n := d.argument(major)
	if n > uint64(len(d.data)-d.at) {
		d.fail()
		return 0
	}
	return int(n)
}

// next reads one byte if it is that one.
func (d *partDecoder) next(code byte) bool {
	if d.peek() != code {
		return false
	}
	d.at++
	return true
}

func (d *partDecoder) int() int {
	if d.peek()>>5 == majorNegative {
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
func (d *partDecoder) bytes() []byte {
	n := int(d.peek() - majorText<<5)
	if n < oneByteArgument && n < len(d.data)-d.at { // as every key is
		d.at++
	} else {
		n = d.length(majorText)
	}
	d.at += n
	return d.data[d.at-n : d.at]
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

// textsLike is texts for a list that has much in common with the one that a neighbour has in its place.
func (d *partDecoder) textsLike(old, like []string) []string {
	return list(d, old, func(s *string) {
		text := d.bytes()
		if len(like) > 0 {
			if string(text) == like[0] {
				*s = like[0]
			}
			like = like[1:]
		}
		if string(text) != *s {
			*s = d.inChunk(text)
		}
	})
}

// inChunk makes many short-lived strings with one allocation. Whoever keeps one keeps its whole chunk.
func (d *partDecoder) inChunk(text []byte) string {
	const chunkSize = 8 << 10
	if d.chunk.Cap()-d.chunk.Len() < len(text) {
		d.chunk.Reset()
		d.chunk.Grow(max(chunkSize, len(text)))
	}
	d.chunk.Write(text)
	return d.chunk.String()[d.chunk.Len()-len(text):]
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
	d.require(n > 0) // encode leaves out an empty list, and the library tells it from none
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
	if depth > MaxRecordDepth/2 {
		d.fail()
		return
	}
	switch major := d.peek() >> 5; major {
	case majorBytes, majorText:
		n := d.length(major)
		d.at += n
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
func (d *partDecoder) other(field int, v any) bool {
	if d.skip(0); d.failed {
		return false
	}
	d.field = append(append(d.field[:0], mapOfOne), d.data[field:d.at]...)
	if d.library == nil {
		d.library = codec.NewDecoderBytes(nil, strictCBOR)
	}
	if d.library.ResetBytes(d.field); d.library.Decode(v) != nil {
		d.fail()
	}
	return !d.failed
}
