package python

import (
	"encoding/binary"
	"errors"
	"maps"
	"reflect"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/jobcrash/jobcrash/internal/stack/procstate"
)

// copier remembers what was read, as a tracer does of a live process.
type copier struct {
	from         procstate.Memory
	copied       procstate.Segments
	reads, bytes int
}

func (c *copier) ReadMemory(address uint64, p []byte) int {
	n := c.from.ReadMemory(address, p)
	c.copied, c.reads, c.bytes = append(c.copied, procstate.Segment{Address: address, Data: slices.Clone(p[:n])}), c.reads+1, c.bytes+len(p)
	return n
}

// specimen is a crash, and the part of its memory that holds Python frames.
type specimen struct {
	crash
	*copier
	words []uint64 // the addresses of its words
}

func specimens(t testing.TB) (all []specimen) {
	for _, version := range some() {
		c := crashIn(t, version, "", "threads")
		s, words := specimen{crash: c, copier: &copier{from: c.Snapshot.Memory}}, map[uint64]bool{}
		if stacks := s.read(s.copier); stacks.Missing != nil || !reflect.DeepEqual(stacks, s.read(s.copied)) {
			t.Fatalf("%s: a copy of what was read gives other frames (%v)", version, stacks.Missing)
		}
		for _, segment := range s.copied {
			for at := 0; at < len(segment.Data); at += 8 {
				words[segment.Address+uint64(at)] = true
			}
		}
		s.words = slices.Sorted(maps.Keys(words))
		all = append(all, s)
	}
	return all
}

func (s specimen) read(memory procstate.Memory) *Stacks {
	with := *s.Snapshot
	with.Memory = memory
	return Read(s.space, &with)
}

// overwritten is memory with some words replaced.
type overwritten struct {
	procstate.Memory
	words map[uint64]uint64
}

func (o overwritten) ReadMemory(address uint64, p []byte) int {
	n := o.Memory.ReadMemory(address, p)
	for at, value := range o.words {
		if at-address < uint64(n) {
			copy(p[at-address:n], binary.LittleEndian.AppendUint64(nil, value))
		}
	}
	return n
}

// damaged checks that reading stays within its limits, and returns what it found wrong.
func (s specimen) damaged(t *testing.T, words map[uint64]uint64) error {
	memory := &copier{from: overwritten{s.copied, words}}
	stacks := s.read(memory)
	if memory.reads > maxReads || memory.bytes > maxBytes {
		t.Fatalf("%x: %d reads of %d bytes", words, memory.reads, memory.bytes)
	}
	for _, thread := range stacks.threads {
		for _, r := range thread.runs {
			for _, f := range r.frames {
				if f.line < 0 || f.function == "" || !utf8.ValidString(f.function+f.file) {
					t.Fatalf("%x: %+v", words, f)
				}
			}
		}
	}
	return stacks.Missing
}

// Each pointer that is followed leads, in turn, back to the structure that holds it.
func TestCycles(t *testing.T) {
	t.Parallel()
	for i, s := range specimens(t) {
		t.Logf("%s: %d reads of %d bytes", some()[i], s.reads, s.bytes)
		if s.reads > 200 || s.bytes > 16<<10 {
			t.Errorf("%s: three threads took %d reads of %d bytes", some()[i], s.reads, s.bytes)
		}
		noticed := 0
		for _, segment := range s.copied {
			for at := 0; at < len(segment.Data); at += 8 {
				if errors.Is(s.damaged(t, map[uint64]uint64{segment.Address + uint64(at): segment.Address}), ErrDamaged) {
					noticed++
				}
			}
		}
		if noticed < 20 {
			t.Errorf("%s: only %d cycles were noticed", some()[i], noticed)
		}
	}
}

// endless is memory in which every word points to a new place.
type endless struct{ reads int }

func (e *endless) ReadMemory(address uint64, p []byte) int {
	e.reads++
	copy(p, slices.Repeat(binary.LittleEndian.AppendUint64(nil, address*0x5851f42d4c957f2d+1), len(p)/8))
	return len(p)
}

func TestEndlessList(t *testing.T) {
	memory := new(endless)
	if s := newReader(memory, interpreter{layout: layouts[0x030b], runtime: 4096, codeType: 1}).listed(procstate.AMD64); s.Missing == nil || memory.reads != maxReads {
		t.Errorf("%d reads: %v", memory.reads, s.Missing)
	}
}

// An edit is a word's number and its new value. A small odd value stands for the address of another word.
func FuzzRead(f *testing.F) {
	all := specimens(f)
	for version := range all {
		f.Add(uint8(version), []byte("\x07\x00\x03\x00\x00\x00\x00\x00\x00\x00\x90\x01\xff\xff\xff\xff\xff\xff\xff\x7f"))
	}
	f.Fuzz(func(t *testing.T, version uint8, edits []byte) {
		s, words := all[int(version)%len(all)], map[uint64]uint64{}
		for ; len(edits) >= 10 && len(words) < 64; edits = edits[10:] {
			value := binary.LittleEndian.Uint64(edits[2:])
			if value < 1<<16 && value&1 != 0 {
				value = s.words[int(value/2)%len(s.words)]
			}
			words[s.words[int(binary.LittleEndian.Uint16(edits))%len(s.words)]] = value
		}
		_ = s.damaged(t, words) // damage may go unnoticed
		_, _ = s.merged(overwritten{s.copied, words})
	})
}
