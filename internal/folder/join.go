package folder

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/jobcrash/jobcrash/internal/evidence"
	"github.com/jobcrash/jobcrash/internal/fetch"
)

// Beside makes a hidden folder for the items that are to become the file at path,
// and so shows that the file can be written.
func Beside(path string) (Folder, error) {
	if fetch.IsStream(path) {
		return "", fmt.Errorf("cannot write %s: it is not a regular file", path)
	}
	dir, err := os.MkdirTemp(filepath.Dir(path), "."+filepath.Base(path)+".")
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return "", fmt.Errorf("cannot write %s: %w", path, failure.Err)
	}
	return Folder(dir), err
}

// Join turns the folder into one archive at path. If that fails, the folder stays.
func (f Folder) Join(ctx context.Context, path string) error {
	job, err := f.OpenAll()
	if err != nil {
		return err
	}
	defer job.Close()
	if err := Save(ctx, job, path); err != nil {
		return fmt.Errorf("%w; what was captured is in %s", err, f)
	}
	return os.RemoveAll(string(f))
}

// Save writes a job that is at hand as one archive.
func Save(ctx context.Context, job *evidence.Job, path string) error {
	return fetch.Join(ctx, path, job, fetch.Options{}, unseen{})
}

type unseen struct{}

func (unseen) ChangeMax64(int64) {}
func (unseen) Add64(int64) error { return nil }
