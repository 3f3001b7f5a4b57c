package secret

import (
	"bytes"
	"fmt"
	"io"

	"github.com/jobcrash/jobcrash/internal/stack/corefile"
)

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
			s.spare(link.Name)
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
