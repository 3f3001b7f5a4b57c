//go:build linux

package gather

import (
	"bytes"
	"io"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/snapshot"
)

// image is a snapshot without a core, to be read again when it is sent.
type image struct {
	load    func() (*snapshot.Snapshot, error)
	environ []string
}

// sendImages streams the images as one item, one in memory at a time.
func (g *gatherer) sendImages(sink Sink) error {
	if len(g.images) == 0 {
		return nil
	}
	content, w := io.Pipe()
	defer content.Close()
	go func() { w.CloseWithError(g.writeImages(w)) }()
	_, err := sink.Bulk(Bulk{Item: g.Memory, What: "the memory of the stacks", Content: content})
	return err
}

func (g *gatherer) writeImages(w io.Writer) error {
	for _, i := range g.images {
		s, err := i.load()
		if err != nil {
			return err
		}
		converted := convertImage(s)
		g.blankSecrets(converted, i.environ)
		record, err := archive.EncodeImage(converted)
		if err == nil {
			_, err = w.Write(record)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func convertImage(s *snapshot.Snapshot) *archive.Image {
	image := new(archive.Image)
	for _, t := range s.Threads {
		state := archive.ThreadState{ID: t.TID, Registers: map[int]uint64{}}
		for n := range snapshot.NumRegisters {
			if value, ok := t.Registers.Get(n); ok {
				state.Registers[n] = value
			}
		}
		image.Threads = append(image.Threads, state)
	}
	for _, m := range s.Mappings {
		image.Mappings = append(image.Mappings, archive.Mapping{Start: m.Start, End: m.End, Offset: m.Offset, Path: m.Path})
	}
	segments, _ := s.Memory.(snapshot.Segments)
	for _, segment := range segments {
		image.Segments = append(image.Segments, archive.Segment(segment))
	}
	return image
}

// blankSecrets overwrites secret variables, which lie at the top of the main
// thread's stack.
func (g *gatherer) blankSecrets(image *archive.Image, environ []string) {
	for _, v := range environ {
		name, value, _ := strings.Cut(v, "=")
		if value == "" || !g.request.Capture.IsSecret(name) {
			continue
		}
		for i, s := range image.Segments {
			image.Segments[i].Data = bytes.ReplaceAll(s.Data, []byte(v), []byte(name+"="+strings.Repeat("*", len(value))))
		}
	}
}
