package secret

import (
	"bytes"
	"encoding/binary"
	"iter"
	"slices"
	"sort"
)

const (
	// filler takes the place of each byte of a secret, so that nothing moves.
	filler = '*'
	// wordSize is also the least of a value that is hidden in memory, as a register holds that much.
	wordSize = 8
	// wideSize is that of a wchar_t, in which Python keeps its arguments.
	wideSize = 4
)

// addresses is the ranges that a process had mapped.
type addresses []struct{ start, end uint64 }

func (a *addresses) add(start, end uint64) { *a = append(*a, struct{ start, end uint64 }{start, end}) }

// sort also extends each range over those before it, so that a search needs to look at one.
func (a addresses) sort() {
	sort.Slice(a, func(i, j int) bool { return a[i].start < a[j].start })
	for i := 1; i < len(a); i++ {
		a[i].end = max(a[i].end, a[i-1].end)
	}
}

func (a addresses) has(address uint64) bool {
	i := sort.Search(len(a), func(i int) bool { return a[i].start > address })
	return i > 0 && address < a[i-1].end
}

// stringsIn yields the spans of memory that are text, or a list of C strings.
func stringsIn(memory []byte) iter.Seq[span] {
	return func(yield func(span) bool) {
		start := 0
		for i := 0; i <= len(memory); i++ {
			if i < len(memory) {
				if c := memory[i]; isPrintableByte(c) || c == '\n' || c == 0 && i > start && memory[i-1] != 0 {
					continue
				}
			}
			if i-start >= wordSize && !yield(span{start, i}) {
				return
			}
			start = i + 1
		}
	}
}

// scanMemory is scan for memory.
func (s *Set) scanMemory(memory []byte, found func(at span, everywhere bool)) {
	for text := range stringsIn(memory) {
		s.scan(memory[text.start:text.end], func(at span, everywhere bool) {
			found(span{text.start + at.start, text.start + at.end}, everywhere)
		})
	}
}

// learnMemory is stricter about values than Learn, since memory holds libraries' messages and
// strings that were partly overwritten.
func (s *Set) learnMemory(memory []byte) {
	s.scanMemory(memory, func(at span, everywhere bool) {
		if value := string(memory[at.start:at.end]); everywhere && looksSecret(value, false) {
			s.addSpelled(value)
		}
	})
	s.recognize(memory)
}

// secretsIn finds all that is to be hidden in memory.
func (s *Set) secretsIn(memory []byte) (spans []span) {
	for run := range s.grams.runs(memory) {
		switch piece := memory[run.start:run.end]; {
		case s.isPublic(piece), variety(piece) < leastVariety:
		case len(piece) >= wordSize, run.start == 0, run.end == len(memory):
			spans = append(spans, run)
		default:
			spans = append(spans, s.whole(memory, run)...)
		}
	}
	s.scanMemory(memory, func(at span, _ bool) { spans = append(spans, at) })
	return merge(spans)
}

// scrubMemory overwrites the secrets in memory, which starts at address. A word that
// points into the process stays, even if it seems to go on a secret that it has
// partly overwritten: an unwinder may need it.
func (s *Set) scrubMemory(memory []byte, address uint64, mapped addresses) {
	for _, at := range s.secretsIn(memory) {
		// A core's notes are aligned to half a word.
		const step = wordSize / 2
		last := at.end - 1 - int((address+uint64(at.end-1))%step)
		for _, word := range [...]int{last - step, last} {
			if word >= at.start && word+wordSize <= len(memory) && mapped.has(binary.LittleEndian.Uint64(memory[word:])) {
				at.end = word
				break
			}
		}
		for i := at.start; i < at.end; i++ {
			if memory[i] != 0 {
				memory[i] = filler
			}
		}
	}
	s.scrubWide(memory[min(int(-address%wideSize), len(memory)):])
}

func (s *Set) scrubWide(memory []byte) {
	var narrow []byte
	for i := 0; i <= len(memory); i += wideSize {
		if i+wideSize <= len(memory) && binary.LittleEndian.Uint32(memory[i:])-' ' <= '~'-' ' {
			narrow = append(narrow, memory[i])
			continue
		}
		if len(narrow) >= gramSize {
			for _, at := range s.secretsIn(narrow) {
				wide := memory[i-wideSize*(len(narrow)-at.start):]
				copy(wide, bytes.Repeat([]byte{filler, 0, 0, 0}, at.end-at.start))
			}
		}
		narrow = narrow[:0]
	}
}

// scrubRegister returns a register's value without the piece of a secret that it may hold.
func (s *Set) scrubRegister(value uint64, mapped addresses) uint64 {
	word := binary.LittleEndian.AppendUint64(nil, value)
	if !slices.Contains(word[:gramSize], 0) {
		s.scrubMemory(word, 0, mapped)
	}
	return binary.LittleEndian.Uint64(word)
}
