//go:build linux

package gather

import (
	"io"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/stack/procstate"
)

// imageLoader reads a snapshot without a core again, when it is sent.
type imageLoader func() (*procstate.Snapshot, error)

// sendImages streams the images as one item, one in memory at a time.
func (g *gatherer) sendImages(sink Sink) error {
	if len(g.images) == 0 {
		return nil
	}
	content, w := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		w.CloseWithError(g.writeImages(w))
	}()
	_, err := sink.Bulk(Bulk{Item: g.Memory, What: "the memory of the stacks", Content: content})
	content.Close()
	<-done // the cores need the secrets next
	return err
}

func (g *gatherer) writeImages(w io.Writer) error {
	for _, load := range g.images {
		s, err := load()
		if err != nil {
			return err
		}
		converted := convertImage(s)
		g.secrets.ScrubImage(converted)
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

func convertImage(s *procstate.Snapshot) *archive.Image {
	image := new(archive.Image)
	for _, t := range s.Threads {
		state := archive.ThreadState{ID: t.TID, Registers: map[int]uint64{}}
		for n := range procstate.NumRegisters {
			if value, ok := t.Registers.Get(n); ok {
				state.Registers[n] = value
			}
		}
		image.Threads = append(image.Threads, state)
	}
	for _, m := range s.Mappings {
		image.Mappings = append(image.Mappings, archive.Mapping{Start: m.Start, End: m.End, Offset: m.Offset, Path: m.Path})
	}
	segments, _ := s.Memory.(procstate.Segments)
	for _, segment := range segments {
		image.Segments = append(image.Segments, archive.Segment(segment))
	}
	return image
}
