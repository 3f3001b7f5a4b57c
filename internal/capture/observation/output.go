package observation

import (
	"bytes"
	"slices"
)

// Output is what is known of the text that a failed process printed.
type Output struct {
	// File is the path of its standard error, unless that is a pipe or a device, or was never read.
	File    string
	Appends bool // so File may also hold what other jobs printed

	// Text is the end of all that the job's processes had printed to the same place when this one ended.
	Text   []byte
	Size   int64  // counts the bytes that were seen and not kept too
	Stream uint64 // tells that place from others
	// Errors is the last whole lines that this process itself wrote to its standard error, wherever that went.
	Errors string
	// Missed says why the process's last words may not be in Text.
	Missed string
}

// TailSize is how much a Tail holds.
const TailSize = 32 << 10

// Tail keeps the end of what is printed to a pipe, a terminal or a file.
type Tail struct {
	Stream  uint64
	text    []byte
	size    int64
	midLine bool // the start of the present line is missing
}

// Add takes the next bytes.
func (t *Tail) Add(data []byte) {
	t.size += int64(len(data))
	if t.midLine {
		var ended bool
		_, data, ended = bytes.Cut(data, []byte{'\n'})
		t.midLine = !ended
	}
	data = data[max(len(data)-TailSize, 0):]
	// The slack keeps a flood from moving the text at every write.
	if len(t.text)+len(data) > TailSize+TailSize/4 {
		t.text = slices.Delete(t.text, 0, len(t.text)+len(data)-TailSize)
	}
	t.text = append(t.text, data...)
}

// Skip notes that at least so many bytes were missed. The lines on both sides of
// them go too, since a part of a secret could not be recognized.
func (t *Tail) Skip(missed int) {
	t.size += int64(missed)
	t.text, t.midLine = t.text[:bytes.LastIndexByte(t.text, '\n')+1], true
}

// Resume notes that some writes may have gone unseen, and that the next one is to be kept whole.
func (t *Tail) Resume() { t.size, t.midLine = t.size+1, false }

// CopyTo gives a process the text as it is now. A nil Tail has none.
func (t *Tail) CopyTo(o *Output) {
	if t != nil {
		o.Text, o.Size, o.Stream = slices.Clone(t.text[max(len(t.text)-TailSize, 0):]), t.size, t.Stream
	}
}

// maxTails bounds the places whose text is held at one time.
const maxTails = 512

// Tails holds the Tail of each of the places that were printed to most recently.
type Tails struct {
	byStream map[uint64]*usedTail
	clock    int64
}

type usedTail struct {
	Tail
	used int64
}

// Of returns the Tail of a stream. To make a new one it may empty the one that has been idle longest.
func (s *Tails) Of(stream uint64) *Tail {
	t := s.byStream[stream]
	if t == nil {
		if s.byStream == nil {
			s.byStream = map[uint64]*usedTail{}
		} else if len(s.byStream) == maxTails {
			s.evict()
		}
		t = &usedTail{Tail: Tail{Stream: stream}}
		s.byStream[stream] = t
	}
	s.clock++
	t.used = s.clock
	return &t.Tail
}

func (s *Tails) evict() {
	var idlest *usedTail
	for _, t := range s.byStream {
		if idlest == nil || t.used < idlest.used {
			idlest = t
		}
	}
	idlest.text = nil // a process may still point to it
	delete(s.byStream, idlest.Stream)
}
