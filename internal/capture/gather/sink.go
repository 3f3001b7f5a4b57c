//go:build linux

package gather

import (
	"io"

	"github.com/jobcrash/jobcrash/archive"
)

// Sink takes the part, and then each item that it refers to. The cores come in
// the order of their numbers. An error ends the gathering.
type Sink interface {
	Part(*archive.Part) error
	// Bulk reports whether the item is safe. If not, the sink has noted the gap.
	Bulk(Bulk) (sealed bool, err error)
	// Done comes last. After it, the files that sealed cores came from are removed.
	Done() error
}

// Bulk is an item other than a part.
type Bulk struct {
	Item    archive.Item
	What    string // as a gap would call it
	SHA256  []byte // of a file
	Content io.Reader
}

// ItemSink is a Sink that writes each item as an archive of its own.
type ItemSink struct {
	Put func(item archive.Item, fill func(io.Writer) error) error
	// Items are those that were put, in order.
	Items []archive.Item

	pool *archive.Pool
}

func (s *ItemSink) put(item archive.Item, write func(*archive.Writer) error) error {
	s.Items = append(s.Items, item)
	return s.Put(item, func(out io.Writer) error { return WriteItem(out, write) })
}

// WriteItem writes to out an archive that holds what write adds.
func WriteItem(out io.Writer, write func(*archive.Writer) error) error {
	w := archive.NewWriter(out)
	if err := write(w); err != nil {
		return err
	}
	return w.Close()
}

// Part implements Sink.
func (s *ItemSink) Part(p *archive.Part) error {
	const threads = 2
	s.pool = archive.NewPool(threads)
	return s.put(archive.PartItem(p.ID), func(w *archive.Writer) error { return w.WritePart(p) })
}

// Bulk implements Sink.
func (s *ItemSink) Bulk(b Bulk) (bool, error) {
	err := s.put(b.Item, func(w *archive.Writer) error {
		switch b.Item.Kind() {
		case archive.KindFile:
			return w.WriteFile(b.Item, b.Content)
		case archive.KindCore:
			return s.pool.WriteCore(w, b.Item, b.Content)
		}
		return w.WriteCore(b.Item, b.Content)
	})
	return err == nil, err
}

// Done implements Sink.
func (s *ItemSink) Done() error { return nil }
