package secret

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/stack/corefile"
)

// region is a run of segments without a gap between them, and their bytes in one piece.
type region struct {
	segments []*archive.Segment
	address  uint64
	memory   []byte
}

// regions joins an image's segments, since a secret may lie across two.
func regions(image *archive.Image) (all []region) {
	var segments []*archive.Segment
	for i := range image.Segments {
		segments = append(segments, &image.Segments[i])
	}
	slices.SortStableFunc(segments, func(a, b *archive.Segment) int { return cmp.Compare(a.Address, b.Address) })
	for _, segment := range segments {
		if n := len(all); n == 0 || all[n-1].address+uint64(len(all[n-1].memory)) != segment.Address {
			all = append(all, region{address: segment.Address})
		}
		last := &all[len(all)-1]
		last.segments, last.memory = append(last.segments, segment), append(last.memory, segment.Data...)
	}
	return all
}

// LearnImage adds the secrets that stack memory gives away.
func (s *Set) LearnImage(image *archive.Image) {
	for _, r := range regions(image) {
		s.learnMemory(r.memory)
	}
}

// ScrubImage hides the secrets in an image's registers and memory. Its segments get
// new bytes of the same lengths, and those that they had stay as they are.
func (s *Set) ScrubImage(image *archive.Image) {
	var mapped addresses
	for i, m := range image.Mappings {
		if mapped.add(m.Start, m.End); !s.publicNames[m.Path] {
			image.Mappings[i].Path = s.ScrubString(m.Path, Cut{})
		}
	}
	for _, segment := range image.Segments {
		mapped.add(segment.Address, segment.Address+uint64(len(segment.Data)))
	}
	mapped.sort()
	for _, r := range regions(image) {
		s.scrubMemory(r.memory, r.address, mapped)
		rest := bytes.NewBuffer(r.memory)
		for _, segment := range r.segments {
			segment.Data = rest.Next(len(segment.Data))
		}
	}
	for _, t := range image.Threads {
		for number, value := range t.Registers {
			t.Registers[number] = s.scrubRegister(value, mapped)
		}
	}
}

// ScrubSlimCore reads a slim core of that size, and returns it with the secrets in its
// memory and its notes hidden. It first learns what the core itself gives away.
func (s *Set) ScrubSlimCore(r io.Reader, size int64) ([]byte, error) {
	if size > corefile.MaxSlimSize {
		return nil, fmt.Errorf("a slim core cannot have %d bytes", size)
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(r, data); err != nil {
		return nil, err
	}
	var mapped addresses
	// A damaged core is scrubbed all the same.
	if core, err := corefile.Open(bytes.NewReader(data), size); err == nil {
		s.LearnCore(core)
		for _, segment := range core.Segments {
			mapped.add(segment.Address, segment.Address+segment.Size)
		}
		mapped.sort()
		// The link map has a library under the name that it was asked for by.
		for _, link := range core.Links() {
			s.markPublic(link.Name)
		}
	}
	s.learnMemory(data)
	// Segments start on pages of the file, so a word is aligned there as it was in memory.
	s.scrubMemory(data, 0, mapped)
	return data, nil
}

// LearnCore adds the secrets in the arguments and the environment that a core holds.
func (s *Set) LearnCore(core *corefile.Core) {
	args, environ, _ := core.Strings() // a core that was cut short has none
	s.LearnArguments(args)
	s.LearnEnvironment(environ)
}
