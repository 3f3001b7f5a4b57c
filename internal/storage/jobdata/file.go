package jobdata

import (
	"io"

	"github.com/jobcrash/jobcrash/archive"
)

// file is a Source that is one archive.
type file struct {
	*archive.Reader
	io.Closer
	omitted map[archive.Item]string
}

func newFile(r *archive.Reader, c io.Closer) *file {
	f := &file{Reader: r, Closer: c, omitted: map[archive.Item]string{}}
	for _, o := range r.Omitted() {
		f.omitted[o.Item] = o.Reason
	}
	return f
}

func (f *file) Size(item archive.Item) (int64, bool) {
	size := f.Reader.Size(item)
	return size, item != "" && size > 0
}

func (f *file) Absence(item archive.Item) string {
	if reason, ok := f.omitted[item]; ok {
		return reason
	}
	return "not in this file"
}

func (f *file) Verify([]archive.Item) error { return f.Reader.Verify() }

// A file is whole and at hand, so it has no use for these.

func (f *file) Pending(archive.Item) bool                       { return false }
func (f *file) Stage(string, []archive.Item, func(int64)) error { return nil }
func (f *file) Release(archive.Item)                            {}
