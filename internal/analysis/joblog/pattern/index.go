package pattern

import (
	"encoding/binary"
	"slices"
	"strings"
)

// The index hashes four bytes at every second offset. Two neighbouring grams of
// each key are listed, so one of them is met wherever the key lies.
const (
	gram      = 4
	stride    = 2
	minKey    = gram + stride - 1
	tableBits = 16
)

// Index finds any of a set of keys in one pass, at a cost that does not grow
// with the set.
type Index struct {
	table   [1 << tableBits]uint16
	buckets [][]entry
}

type entry struct {
	text        string
	key, offset int
	first       byte
}

// Hit is a place where a key occurs.
type Hit struct{ Key, At int }

// NewIndex indexes keys, which must be five bytes or longer.
func NewIndex(keys []string) *Index {
	x := &Index{buckets: make([][]entry, 1)}
	// What many keys share, such as "error", is also common in harmless lines.
	shared := map[string]int{}
	for _, key := range keys {
		for i := 0; i+gram <= len(key); i++ {
			shared[key[i:i+gram]]++
		}
	}
	for k, key := range keys {
		if len(key) < minKey {
			panic("pattern: key too short: " + key)
		}
		cost := func(i int) int {
			return shared[key[i:i+gram]] + shared[key[i+1:i+1+gram]] + commonness(key[i:i+minKey])
		}
		best := 0
		for i := range len(key) - minKey + 1 {
			if cost(i) < cost(best) {
				best = i
			}
		}
		for offset := best; offset < best+stride; offset++ {
			slot := &x.table[hash([]byte(key[offset:]))]
			if *slot == 0 {
				*slot, x.buckets = uint16(len(x.buckets)), append(x.buckets, nil)
			}
			x.buckets[*slot] = append(x.buckets[*slot], entry{key, k, offset, key[0]})
		}
	}
	return x
}

// commonness guesses from its characters how often text occurs in a job's output.
func commonness(text string) (n int) {
	for _, c := range []byte(text) {
		if strings.IndexByte(" 0123456789etaoinsr", c) >= 0 {
			n += 2
		} else if 'a' <= c && c <= 'z' || strings.IndexByte(".:-=*", c) >= 0 {
			n++
		}
	}
	return n
}

func hash(b []byte) uint32 { return binary.LittleEndian.Uint32(b) * 0x9e3779b1 >> (32 - tableBits) }

// Find appends to hits each occurrence of a key in text, from left to right.
func (x *Index) Find(hits []Hit, text []byte) []Hit {
	for i := x.skip(text, 0); i >= 0; i = x.skip(text, i+stride) {
		for _, e := range x.buckets[x.table[hash(text[i:])]] {
			at, end := i-e.offset, i-e.offset+len(e.text)
			if at >= 0 && end <= len(text) && text[at] == e.first && string(text[at:end]) == e.text {
				hits = append(hits, Hit{e.key, at})
			}
		}
	}
	if len(hits) > 1 {
		slices.SortFunc(hits, func(a, b Hit) int {
			if a.At != b.At {
				return a.At - b.At
			}
			return a.Key - b.Key
		})
	}
	return hits
}

// skip returns the next offset whose gram is listed, or -1. It is the inner loop
// of a scan, and apart so that its variables stay in registers.
//
//go:noinline
func (x *Index) skip(text []byte, i int) int {
	for ; i+gram <= len(text); i += stride {
		if x.table[hash(text[i:i+gram])] != 0 {
			return i
		}
	}
	return -1
}
