package rundir

import (
	"fmt"
	"slices"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/storage/jobdata"
)

// OpenUnpacked reads the archive that was unpacked into the folder. The error wraps
// archive.ErrNotArchive if there is none.
func (f Folder) OpenUnpacked() (*jobdata.Job, error) {
	r, err := archive.OpenUnpacked(string(f))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f, err)
	}
	source := unpacked{Reader: r, omitted: map[archive.Item]string{}}
	for _, o := range r.Omitted() {
		source.omitted[o.Item] = o.Reason
	}
	job, err := jobdata.Load(string(f), source, slices.DeleteFunc(r.Items(), archive.Item.IsBulk))
	if err == nil && len(job.Unreadable) > 0 {
		err = job.Unreadable[0] // the archive was whole once
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f, err)
	}
	return job, nil
}

// unpacked is an evidence.Source that is whole, at hand, and keeps nothing open.
type unpacked struct {
	*archive.Reader
	omitted map[archive.Item]string
}

func (u unpacked) Size(item archive.Item) (int64, bool) {
	_, err := u.Find(item)
	return u.Reader.Size(item), err == nil
}

func (u unpacked) Absence(item archive.Item) string {
	if reason, ok := u.omitted[item]; ok {
		return reason
	}
	return "not in this file"
}

func (u unpacked) Verify([]archive.Item) error                     { return u.Reader.Verify() }
func (u unpacked) Pending(archive.Item) bool                       { return false }
func (u unpacked) Stage(string, []archive.Item, func(int64)) error { return nil }
func (u unpacked) Release(archive.Item)                            {}
func (u unpacked) Close() error                                    { return nil }
