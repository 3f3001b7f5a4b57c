package secret

import (
	"bytes"
	"slices"

	"github.com/jobcrash/jobcrash/archive"
)

// How much of a value is hidden in a text when the rest of it is not there.
const (
	shortestPiece          = 20
	shortestGeneratedPiece = 10
	shortestEdge           = 3 // where the text was cut
	// leastVariety keeps a value that has a row of zeros from hiding every such row.
	leastVariety = 4
)

// Cut says at which ends a text was cut out of a longer one.
type Cut struct{ Start, End bool }

// Learn adds the secrets that a text gives away.
func (s *Set) Learn(text []byte) {
	s.scan(text, func(at span, everywhere bool) {
		if everywhere {
			s.addSpelled(string(text[at.start:at.end]))
		}
	})
	s.recognize(text)
}

// Scrub returns text with archive.Redacted in place of each secret, or text itself
// if it has none. Lines keep their numbers.
func (s *Set) Scrub(text []byte, cut Cut) []byte {
	spans := s.known(text, cut)
	s.scan(text, func(at span, _ bool) { spans = append(spans, at) })
	if len(spans) == 0 {
		return text
	}
	clean, done := make([]byte, 0, len(text)), 0
	for _, at := range merge(spans) {
		clean, done = append(clean, text[done:at.start]...), at.end
		for i := at.start; i < at.end; i++ {
			if isSeparator(text[i]) {
				clean = append(clean, text[i])
			} else if i == at.start || isSeparator(text[i-1]) {
				clean = append(clean, archive.Redacted...)
			}
		}
	}
	return append(clean, text[done:]...)
}

// ScrubString is Scrub for a string.
func (s *Set) ScrubString(text string, cut Cut) string {
	if text == "" {
		return ""
	}
	data := []byte(text)
	if clean := s.Scrub(data, cut); !bytes.Equal(clean, data) {
		return string(clean)
	}
	return text
}

func isSeparator(c byte) bool { return c == '\n' || c == 0 }

// known finds the values that have been learned, and pieces of them that are long enough to give
// them away.
func (s *Set) known(text []byte, cut Cut) (spans []span) {
	for run := range s.grams.runs(text) {
		piece := text[run.start:run.end]
		atCut := cut.Start && run.start == 0 || cut.End && run.end == len(text)
		switch {
		case s.isPublic(piece), variety(piece) < leastVariety:
		case len(piece) >= shortestPiece, atCut, len(piece) >= shortestGeneratedPiece && changes(string(piece)) >= 3:
			spans = append(spans, run)
		default:
			spans = append(spans, s.whole(text, run)...)
		}
	}
	for n := shortestEdge; n < min(gramSize, len(text)+1); n++ {
		if cut.Start && s.ends[string(text[:n])] {
			spans = append(spans, span{0, n})
		}
		if cut.End && s.starts[string(text[len(text)-n:])] {
			spans = append(spans, span{len(text) - n, len(text)})
		}
	}
	return spans
}

// whole finds the values within a short run. A word or a number does not count
// within a longer one.
func (s *Set) whole(text []byte, run span) (spans []span) {
	for start := run.start; start+gramSize <= run.end; start++ {
		for end := start + gramSize; end <= run.end; end++ {
			value := text[start:end]
			if !s.values[string(value)] {
				continue
			}
			within := func(is func(byte) bool) bool {
				return len(value) < 12 && all(value, is) && (start > 0 && is(text[start-1]) || end < len(text) && is(text[end]))
			}
			if !within(isLetter) && !within(isDigit) {
				spans = append(spans, span{start, end})
			}
		}
	}
	return spans
}

// merge sorts spans, and joins those that touch.
func merge(spans []span) (merged []span) {
	slices.SortFunc(spans, func(a, b span) int { return a.start - b.start })
	for _, at := range spans {
		if last := len(merged) - 1; last >= 0 && at.start <= merged[last].end {
			merged[last].end = max(merged[last].end, at.end)
		} else {
			merged = append(merged, at)
		}
	}
	return merged
}
