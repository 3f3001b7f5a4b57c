package archive

import "encoding/binary"

// A shuffle puts the first bytes of all numbers together, then the second bytes,
// and so on: signs and exponents repeat, though the numbers do not. It works on
// eight numbers at a time, and leaves the bytes beyond the last eight in place.

var le = binary.LittleEndian

// transpose turns eight words, as rows of bytes, into their columns.
func transpose(a, b, c, d, e, f, g, h uint64) (_, _, _, _, _, _, _, _ uint64) {
	swap := func(x, y uint64, bits uint, mask uint64) (uint64, uint64) {
		t := (x>>bits ^ y) & mask
		return x ^ t<<bits, y ^ t
	}
	const bytes, pairs, quads = 0x00ff00ff00ff00ff, 0x0000ffff0000ffff, 0x00000000ffffffff
	a, b = swap(a, b, 8, bytes)
	c, d = swap(c, d, 8, bytes)
	e, f = swap(e, f, 8, bytes)
	g, h = swap(g, h, 8, bytes)
	a, c = swap(a, c, 16, pairs)
	b, d = swap(b, d, 16, pairs)
	e, g = swap(e, g, 16, pairs)
	f, h = swap(f, h, 16, pairs)
	a, e = swap(a, e, 32, quads)
	b, f = swap(b, f, 32, quads)
	c, g = swap(c, g, 32, quads)
	d, h = swap(d, h, 32, quads)
	return a, b, c, d, e, f, g, h
}

// shuffle8 shuffles 8-byte words. With delta, it first replaces each by its
// difference from the one before, with the sign in the lowest bit.
func shuffle8(dst, src []byte, delta bool) {
	plane := len(src) / 64 * 8
	var w [8]uint64
	var previous uint64
	for at := 0; at < plane; at += 8 {
		row := (*[64]byte)(src[8*at:])
		for i := range w {
			w[i] = le.Uint64(row[8*i:])
			if delta {
				d := w[i] - previous
				previous, w[i] = w[i], d<<1^uint64(int64(d)>>63)
			}
		}
		w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7] = transpose(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7])
		for i := range w {
			le.PutUint64(dst[i*plane+at:], w[i])
		}
	}
	copy(dst[8*plane:], src[8*plane:])
}

func unshuffle8(dst, src []byte, delta bool) {
	plane := len(src) / 64 * 8
	var w [8]uint64
	var previous uint64
	for at := 0; at < plane; at += 8 {
		for i := range w {
			w[i] = le.Uint64(src[i*plane+at:])
		}
		w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7] = transpose(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7])
		row := (*[64]byte)(dst[8*at:])
		for i, word := range w {
			if delta {
				previous += word>>1 ^ -(word & 1)
				word = previous
			}
			le.PutUint64(row[8*i:], word)
		}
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
