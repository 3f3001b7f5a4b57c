package archive

import (
	"bytes"
	"fmt"

	"github.com/klauspost/compress/zip"
)

// SourcesItem holds the source files that were added to a fetched archive. No part refers to it.
const SourcesItem Item = "sources/stacks"

const leafSources = "sources.cbor"

// Limits on an archive's source files, on their bytes together, and on each one's path.
const (
	MaxSources     = 1000
	MaxSourceBytes = 32 << 20
	MaxSourcePath  = 1024
)

// SourceFile is a file that a frame names.
type SourceFile struct {
	Path    string `codec:"path"` // as the frame has it
	Content []byte `codec:"content"`
	// Changed means that it was written after the process that ran it had started.
	Changed bool `codec:"changed,omitempty"`
}

type sources struct {
	Files []SourceFile `codec:"files"`
}

func (s *sources) check() error {
	size := 0
	for _, f := range s.Files {
		if size += len(f.Content); len(f.Path) > MaxSourcePath {
			return fmt.Errorf("%w: a source file's path of %d bytes; the most is %d", ErrLimit, len(f.Path), MaxSourcePath)
		}
	}
	if len(s.Files) > MaxSources || size > MaxSourceBytes {
		return fmt.Errorf("%w: %d source files of %d bytes; the most is %d of %d", ErrLimit, len(s.Files), size, MaxSources, MaxSourceBytes)
	}
	return nil
}

// WriteSources adds SourcesItem, unless there are no files.
func (w *Writer) WriteSources(files []SourceFile) error {
	s := &sources{files}
	if err := s.check(); err != nil || len(files) == 0 {
		return err
	}
	record, err := encode(s)
	if err != nil {
		return err
	}
	if err := w.claim(SourcesItem); err != nil {
		return err
	}
	return w.write(SourcesItem.entry(leafSources), zip.Deflate, bytes.NewReader(record))
}

// ReadSources decodes SourcesItem. The paths in it are whatever its writer made them.
func ReadSources(f Finder) ([]SourceFile, error) {
	e, err := findEntry(f, SourcesItem, leafSources)
	if err != nil {
		return nil, err
	}
	s := new(sources)
	if err := e.decode(s); err != nil {
		return nil, err
	}
	if err := s.check(); err != nil {
		return nil, err
	}
	return s.Files, nil
}
