package secret

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/jobcrash/jobcrash/archive"
)

// Nodes do not talk to each other, so one may store a value that only another knows
// to be secret. Each part therefore has fingerprints of its node's secrets, by which a
// reader recognizes them in the other parts.
const (
	// A fingerprint confirms a guess, so short values get none.
	shortestFingerprinted = 12
	longestFingerprinted  = 4096
	maxFingerprints       = 1024 // in a part
	anchorBits            = 16
)

func fingerprintOf(value []byte) archive.Fingerprint {
	var first gram
	for _, c := range value[:gramSize] {
		first = first.next(c)
	}
	sum := sha256.Sum256(value)
	return archive.Fingerprint{Length: len(value), Anchor: uint16(first.hash(anchorBits)), Digest: binary.BigEndian.Uint32(sum[:])}
}

// Fingerprints returns those of the values that were learned first.
func (s *Set) Fingerprints() (prints []archive.Fingerprint) {
	for _, value := range s.order {
		if len(value) >= shortestFingerprinted && len(value) <= longestFingerprinted && len(prints) < maxFingerprints {
			prints = append(prints, fingerprintOf([]byte(value)))
		}
	}
	return prints
}

// expected is the secrets of which only fingerprints are known.
type expected struct {
	prints  map[archive.Fingerprint]bool
	lengths map[uint16][]int // by anchor
	anchors [1 << anchorBits / 64]uint64
}

// Expect makes the set learn the values that have these fingerprints, when it meets them.
func (s *Set) Expect(prints []archive.Fingerprint) {
	w := &s.expected
	if w.prints == nil {
		w.prints, w.lengths = map[archive.Fingerprint]bool{}, map[uint16][]int{}
	}
	const maxLengths = 16
	for _, p := range prints {
		if p.Length < shortestFingerprinted || p.Length > longestFingerprinted {
			continue
		}
		w.prints[p] = true
		w.anchors[p.Anchor/64] |= 1 << (p.Anchor % 64)
		if lengths := w.lengths[p.Anchor]; len(lengths) < maxLengths && !slices.Contains(lengths, p.Length) {
			w.lengths[p.Anchor] = append(lengths, p.Length)
		}
	}
}

// Expected returns how many different fingerprints Expect has been given.
func (s *Set) Expected() int { return len(s.expected.prints) }

func (s *Set) recognize(text []byte) {
	w := &s.expected
	if len(w.prints) == 0 {
		return
	}
	// An archive could ask for a long digest at every byte.
	budget := 64 * len(text)
	var g gram
	for i, c := range text {
		g = g.next(c)
		anchor := uint16(g.hash(anchorBits))
		if w.anchors[anchor/64]&(1<<(anchor%64)) == 0 || i < gramSize-1 || c == 0 {
			continue
		}
		rest := text[i+1-gramSize:]
		for _, n := range w.lengths[anchor] {
			if n > len(rest) || budget < 0 {
				continue
			}
			if budget -= n; w.prints[fingerprintOf(rest[:n])] {
				s.add(string(rest[:n]))
			}
		}
	}
}
