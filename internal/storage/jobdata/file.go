package jobdata

import (
	"fmt"
	"os"
	"slices"

	"github.com/jobcrash/jobcrash/archive"
)

// OpenFile reads the archive at path.
func OpenFile(path string) (*Job, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	job, err := openFile(f)
	if err != nil {
		f.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return job, nil
}

func openFile(f *os.File) (*Job, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%w: it is not a regular file", archive.ErrNotArchive)
	}
	r, err := archive.NewReader(f, info.Size())
	if err != nil {
		return nil, err
	}
	return LoadArchive(f.Name(), r, f)
}

// LoadArchive reads a job that is all in one archive. Closing the job closes zipped,
// the file that r reads, which is nil for an archive that was unpacked.
func LoadArchive(name string, r *archive.Reader, zipped *os.File) (*Job, error) {
	source := &file{Reader: r, zipped: zipped, omitted: map[archive.Item]string{}}
	for _, o := range r.Omitted() {
		source.omitted[o.Item] = o.Reason
	}
	job, err := Load(name, source, slices.DeleteFunc(r.Items(), archive.Item.IsBulk))
	// A store may hold one bad object among good ones, but an archive was whole when it was written.
	if err == nil && len(job.Unreadable) > 0 {
		return nil, job.Unreadable[0]
	}
	return job, err
}

// file is a Source that is one archive.
type file struct {
	*archive.Reader
	Local
	zipped  *os.File
	omitted map[archive.Item]string
}

func (f *file) Size(item archive.Item) (int64, bool) {
	size := f.Reader.Size(item)
	if f.zipped == nil { // an empty file takes no bytes once it is unpacked
		_, err := f.Find(item)
		return size, err == nil
	}
	return size, item != "" && size > 0
}

func (f *file) Absence(item archive.Item) string {
	if reason, ok := f.omitted[item]; ok {
		return reason
	}
	return "not in this file"
}

func (f *file) Verify([]archive.Item) error { return f.Reader.Verify() }

func (f *file) Release(archive.Item) {}

func (f *file) Close() error {
	if f.zipped == nil {
		return nil
	}
	return f.zipped.Close()
}
