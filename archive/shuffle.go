package archive

import "encoding/binary"

// A shuffle puts the first bytes of all numbers together, then the second bytes,
// and so on: signs and exponents repeat, though the numbers do not. It works on
// eight numbers at a time, and leaves the bytes beyond the last eight in place.

var le = binary.LittleEndian

// transpose turns eight rows of eight bytes into their columns. The rows start every srcStep bytes,
// and the columns every dstStep.
func transpose(dst []byte, dstStep int, src []byte, srcStep int) {
	get := func(row int) uint64 { return le.Uint64(src[row*srcStep:]) }
	put := func(column int, x uint64) { le.PutUint64(dst[column*dstStep:], x) }
	swap := func(x, y uint64, bits uint, mask uint64) (uint64, uint64) {
		t := (x>>bits ^ y) & mask
		return x ^ t<<bits, y ^ t
	}
	const bytes, pairs, quads = 0x00ff00ff00ff00ff, 0x0000ffff0000ffff, 0x00000000ffffffff
	a, b := swap(get(0), get(1), 8, bytes)
	c, d := swap(get(2), get(3), 8, bytes)
	e, f := swap(get(4), get(5), 8, bytes)
	g, h := swap(get(6), get(7), 8, bytes)
	a, c = swap(a, c, 16, pairs)
	b, d = swap(b, d, 16, pairs)
	e, g = swap(e, g, 16, pairs)
	f, h = swap(f, h, 16, pairs)
	a, e = swap(a, e, 32, quads)
	b, f = swap(b, f, 32, quads)
	c, g = swap(c, g, 32, quads)
	d, h = swap(d, h, 32, quads)
	put(0, a)
	put(1, b)
	put(2, c)
	put(3, d)
	put(4, e)
	put(5, f)
	put(6, g)
	put(7, h)
}

// shuffle8 shuffles 8-byte words.
func shuffle8(dst, src []byte) {
	plane := len(src) / 64 * 8
	for at := 0; at < plane; at += 8 {
		transpose(dst[at:], plane, src[8*at:], 8)
	}
	copy(dst[8*plane:], src[8*plane:])
}

func unshuffle8(dst, src []byte) {
	plane := len(src) / 64 * 8
	for at := 0; at < plane; at += 8 {
		transpose(dst[8*at:], 8, src[at:], plane)
	}
	copy(dst[8*plane:], src[8*plane:])
}

// shuffle4 shuffles 4-byte words.
func shuffle4(dst, src []byte) {
	plane := len(src) / 32 * 8
	a, b, c, d := dst[:plane], dst[plane:2*plane], dst[2*plane:3*plane], dst[3*plane:4*plane]
	for i := range a {
		w := le.Uint32(src[4*i:])
		a[i], b[i], c[i], d[i] = byte(w), byte(w>>8), byte(w>>16), byte(w>>24)
	}
	copy(dst[4*plane:], src[4*plane:])
}

func unshuffle4(dst, src []byte) {
	plane := len(src) / 32 * 8
	a, b, c, d := src[:plane], src[plane:2*plane], src[2*plane:3*plane], src[3*plane:4*plane]
	for i := range a {
		le.PutUint32(dst[4*i:], uint32(a[i])|uint32(b[i])<<8|uint32(c[i])<<16|uint32(d[i])<<24)
	}
	copy(dst[4*plane:], src[4*plane:])
}
