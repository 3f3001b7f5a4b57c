package fetch

import (
	"context"
	"fmt"
	"os"

	"github.com/jobcrash/jobcrash/internal/storage/jobdata"
	"github.com/jobcrash/jobcrash/internal/storage/rundir"
)

// JoinFolder turns a folder into one archive at path. If that fails, the folder stays.
func JoinFolder(ctx context.Context, f rundir.Folder, path string) error {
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
func Save(ctx context.Context, job *jobdata.Job, path string) error {
	return Join(ctx, path, job, Options{}, unseen{})
}

type unseen struct{}

func (unseen) ChangeMax64(int64) {}
func (unseen) Add64(int64) error { return nil }
