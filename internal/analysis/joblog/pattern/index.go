package pattern

import (
	"encoding/binary"
	"slices"
)

// The index hashes four bytes at every second offset. Two neighbouring grams of
// each key are listed, so one of them is met wherever the key lies.
const (
	gram      = 4
	stride    = 2
	minKey    = gram + stride - 1
	tableBits = 14
)

// Index finds any of a set of keys in one pass, at a cost that does not grow
// with the set.
type Index struct {
	keys    []string
	table   [1 << tableBits]uint16
	buckets [][]entry
}

type entry struct{ key, offset int }

// Hit is a place where a key occurs.
type Hit struct{ Key, At int }

// NewIndex indexes keys, which must be five bytes or longer.
func NewIndex(keys []string) *Index {
	x := &Index{keys: keys, buckets: make([][]entry, 1)}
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
		cost := func(i int) int { return shared[key[i:i+gram]] + shared[key[i+1:i+1+gram]] }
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
			x.buckets[*slot] = append(x.buckets[*slot], entry{k, offset})
		}
	}
	return x
}

func hash(b []byte) uint32 { return binary.LittleEndian.Uint32(b) * 0x9e3779b1 >> (32 - tableBits) }

// Find appends to hits each occurrence of a key in text, from left to right.
func (x *Index) Find(hits []Hit, text []byte) []Hit {
	for i := x.skip(text, 0); i >= 0; i = x.skip(text, i+stride) {
		for _, e := range x.buckets[x.table[hash(text[i:])]] {
			key, at := x.keys[e.key], i-e.offset
			if at >= 0 && at+len(key) <= len(text) && text[at] == key[0] && string(text[at:at+len(key)]) == key {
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
