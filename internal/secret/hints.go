package secret

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/jobcrash/jobcrash/internal/base/lists"
)

// hints lets a scan pass over the text that cannot name a secret, which is nearly all.
// It files the words that the rules start from by their first three bytes.
type hints struct {
	slots [1 << 15]uint8 // an index into words, from 1
	words [][][]byte
}

var allHints = sync.OnceValue(func() *hints {
	words := slices.Concat(stems, []string{"://", `:\/`, "?sig=", "&sig=", "signature=", "?code=", "&code="})
	words = append(words, lists.Map(shapes, func(s shape) string { return s.prefix })...)
	words = slices.AppendSeq(words, maps.Keys(programs))
	h := new(hints)
	for _, word := range words {
		slot := &h.slots[nextSlot(nextSlot(nextSlot(0, word[0]), word[1]), word[2])]
		if *slot == 0 {
			h.words = append(h.words, nil)
			*slot = uint8(len(h.words))
		}
		h.words[*slot-1] = append(h.words[*slot-1], []byte(strings.ToLower(word)))
	}
	return h
})

// nextSlot takes the five bits of a letter that its case does not change.
func nextSlot(slot uint16, c byte) uint16 { return (slot<<5 | uint16(c&31)) & (1<<15 - 1) }

// index returns where the first hint in text starts, or -1.
func (h *hints) index(text []byte) int {
	var slot uint16
	for i, c := range text {
		if slot = nextSlot(slot, c); h.slots[slot] == 0 || i < 2 {
			continue
		}
		rest := text[i-2:]
		for _, word := range h.words[h.slots[slot]-1] {
			if len(rest) >= len(word) && bytes.EqualFold(rest[:len(word)], word) {
				return i - 2
			}
		}
	}
	return -1
}
