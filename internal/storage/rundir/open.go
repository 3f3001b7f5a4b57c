package rundir

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/storage/catalog"
	"github.com/jobcrash/jobcrash/internal/storage/jobdata"
	"github.com/jobcrash/jobcrash/internal/storage/store"
	"github.com/jobcrash/jobcrash/internal/storage/storekey"
)

// Open reads one of the runs that failed in the folder, counted from 1, or with 0
// the latest. It also returns how many there are.
func (f Folder) Open(attempt int) (job *jobdata.Job, attempts int, err error) {
	parts, err := f.parts()
	if err != nil {
		return nil, 0, err
	}
	all := catalog.Attempts(lists.Map(parts, func(item archive.Item) store.Object {
		return store.Object{Key: storekey.Job{Cluster: "folder"}.Key(item)}
	}))
	switch {
	case len(all) == 0:
		return nil, 0, f.noReport()
	case attempt > len(all):
		return nil, 0, fmt.Errorf("%s holds %d attempts, not %d", f, len(all), attempt)
	}
	job, err = f.load(all[cmp.Or(attempt, len(all))-1].Parts())
	return job, len(all), err
}

// noReport says why a folder may have no part. A run that does not fail leaves only hidden files in
// it.
func (f Folder) noReport() error {
	entries, err := os.ReadDir(string(f))
	if err != nil {
		return err
	}
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return !strings.HasPrefix(e.Name(), ".") }) {
		return fmt.Errorf("%s holds no rank's report from 'jobcrash run -o', and no jobcrash.cbor as an unpacked archive does", f)
	}
	return fmt.Errorf("%s holds no rank's report: if it is the folder of 'jobcrash run -o', no rank that writes there has failed so far", f)
}

// OpenAll reads a folder that is known to hold one run.
func (f Folder) OpenAll() (*jobdata.Job, error) {
	parts, err := f.parts()
	if err != nil {
		return nil, err
	}
	return f.load(parts)
}

// OpenUnpacked reads the archive that was unpacked into the folder. The error wraps
// archive.ErrNotArchive if there is none.
func (f Folder) OpenUnpacked() (job *jobdata.Job, err error) {
	r, err := archive.OpenUnpacked(string(f))
	if err == nil {
		job, err = jobdata.LoadArchive(string(f), r, nil)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f, err)
	}
	return job, nil
}

func (f Folder) load(parts []archive.Item) (*jobdata.Job, error) {
	return jobdata.Load(string(f), &source{Folder: f, open: map[archive.Item]opened{}}, parts)
}

func (f Folder) parts() (items []archive.Item, err error) {
	entries, err := os.ReadDir(filepath.Join(string(f), archive.KindPart))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, e := range entries {
		if id, ok := strings.CutSuffix(e.Name(), suffix); ok {
			items = append(items, archive.PartItem(id))
		}
	}
	return items, nil
}

// source is the jobdata.Source of a folder. Nothing is pending, since Settle has waited for the ranks.
type source struct {
	Folder
	jobdata.Local
	mu   sync.Mutex
	open map[archive.Item]opened
}

type opened struct {
	*archive.Reader
	file *os.File
}

func (s *source) Find(item archive.Item) (*archive.Reader, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if o, ok := s.open[item]; ok {
		return o.Reader, nil
	}
	size, ok := s.Size(item)
	if !ok {
		return nil, fmt.Errorf("%s: %s", item, s.Absence(item))
	}
	file, err := os.OpenFile(s.Path(item), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	r, err := archive.NewReader(file, size)
	if err == nil {
		r, err = r.Find(item)
	}
	if err != nil {
		file.Close()
		return nil, fmt.Errorf("%s: %w", file.Name(), err)
	}
	s.open[item] = opened{r, file}
	return r, nil
}

func (s *source) Size(item archive.Item) (int64, bool) {
	info, err := os.Stat(s.Path(item))
	if err != nil || !item.Valid() || !info.Mode().IsRegular() {
		return 0, false
	}
	return info.Size(), true
}

func (s *source) Absence(archive.Item) string {
	return "not in the folder: its rank was killed while writing, or the disk was full"
}

func (s *source) Release(item archive.Item) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open[item].file.Close()
	delete(s.open, item)
}

func (s *source) Close() error {
	for item := range s.open {
		s.Release(item)
	}
	return nil
}

func (s *source) Verify(items []archive.Item) (err error) {
	for _, item := range items {
		if _, ok := s.Size(item); ok && err == nil {
			err = jobdata.VerifyItem(s, item)
		}
	}
	return err
}
