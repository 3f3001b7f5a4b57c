package secret

import "iter"

// gramSize is also the length of the shortest value that is hidden without its name.
const gramSize = 6

// gram is gramSize bytes in a row.
type gram uint64

func (g gram) next(c byte) gram { return (g<<8 | gram(c)) & (1<<(8*gramSize) - 1) }

// hash returns a number of that many bits.
func (g gram) hash(bits int) uint64 { return uint64(g) * 0x9e3779b97f4a7c15 >> (64 - bits) }

func gramsOf[T string | []byte](text T) iter.Seq[gram] {
	return func(yield func(gram) bool) {
		var g gram
		for i := range len(text) {
			if g = g.next(text[i]); i >= gramSize-1 && !yield(g) {
				return
			}
		}
	}
}

const filterBits = 18

// gramSet has a filter before its map, as nearly every gram that is asked for is absent.
type gramSet struct {
	filter [1 << filterBits / 64]uint64
	all    map[gram]struct{}
}

func (s *gramSet) add(g gram) {
	if s.all == nil {
		s.all = map[gram]struct{}{}
	}
	h := g.hash(filterBits)
	s.filter[h/64] |= 1 << (h % 64)
	s.all[g] = struct{}{}
}

// runs yields the longest spans of text in which every gram is in the set.
func (s *gramSet) runs(text []byte) iter.Seq[span] {
	return func(yield func(span) bool) {
		if len(s.all) == 0 {
			return
		}
		var g gram
		var run span
		for i, c := range text {
			g = g.next(c)
			if h := g.hash(filterBits); s.filter[h/64]&(1<<(h%64)) == 0 || i < gramSize-1 {
				continue
			}
			if _, ok := s.all[g]; !ok {
				continue
			}
			if run.end != i {
				if run.end > 0 && !yield(run) {
					return
				}
				run.start = i + 1 - gramSize
			}
			run.end = i + 1
		}
		if run.end > 0 {
			yield(run)
		}
	}
}
