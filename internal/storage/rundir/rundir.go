// Package rundir keeps a job in a plain directory, with an archive for each item as in a store, and
// also opens an archive that was unpacked. The ranks under "jobcrash run" write into one directory,
// and communicate only through its files.
package rundir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/safefile"
)

const suffix = ".zip"

// Folder is the directory's path.
type Folder string

// Path returns the file of an item.
func (f Folder) Path(item archive.Item) string { return filepath.Join(string(f), string(item)+suffix) }

// Put writes an item's archive whole or not at all. Of the ranks that have the same
// binary, one writes it.
func (f Folder) Put(item archive.Item, fill func(io.Writer) error) error {
	path := f.Path(item)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if item.Kind() == archive.KindFile {
		claim := "file." + item.Name()
		if !f.Claim(claim) {
			return nil
		}
		defer f.Release(claim)
		if _, err := os.Stat(path); err == nil {
			return nil
		}
	}
	return safefile.Save(path, fill)
}

func (f Folder) claimPath(name string) string { return filepath.Join(string(f), ".claim."+name) }

// Claim reports whether the caller is the first in a minute to ask for a name.
func (f Folder) Claim(name string) bool {
	path := f.claimPath(name)
	if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()) > time.Minute {
		_ = os.Remove(path) // another rank may have removed it first
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600)
	file.Close()
	return !errors.Is(err, fs.ErrExist) // any other trouble is for the write to report
}

// Release gives up a claim.
func (f Folder) Release(name string) { _ = os.Remove(f.claimPath(name)) } // if this fails, the claim expires

// Beside makes a hidden folder for the items that are to become the file at path,
// and so shows that the file can be written.
func Beside(path string) (Folder, error) {
	if safefile.IsStream(path) {
		return "", fmt.Errorf("cannot write %s: it is not a regular file", path)
	}
	dir, err := os.MkdirTemp(filepath.Dir(path), "."+filepath.Base(path)+".")
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return "", fmt.Errorf("cannot write %s: %w", path, failure.Err)
	}
	return Folder(dir), err
}
