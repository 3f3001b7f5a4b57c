//go:build linux

package run

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
	"github.com/jobcrash/jobcrash/internal/storage/rundir"
	"github.com/jobcrash/jobcrash/internal/storage/store"
	"github.com/jobcrash/jobcrash/internal/storage/storekey"
)

// checkStore finds a wrong address or missing keys. It sends nothing, since every rank calls it.
func checkStore(cfg *config.Config) error {
	_, err := store.Open(cfg)
	return err
}

// upload sends items in an epilog's order: the part, the marker that leads to it, the bulk.
func upload(ctx context.Context, cfg *config.Config, p *archive.Part, from rundir.Folder, items []archive.Item) error {
	s, err := store.Open(cfg)
	if err != nil {
		return err
	}
	job := storekey.Job{Cluster: storekey.Clean(p.Job.Cluster), UID: p.Job.UID, ID: p.Job.ID}
	for _, item := range items {
		if item.Kind() == archive.KindFile {
			if stored, _ := s.List(ctx, job.Key(item)); len(stored) > 0 { // if that fails, so will the put
				continue
			}
		}
		err := put(ctx, s, job.Key(item), from.Path(item))
		if errors.Is(err, fs.ErrNotExist) && item.Kind() == archive.KindFile {
			continue // another rank is writing it, and will send it
		} else if err == nil && !item.IsBulk() {
			err = s.Put(ctx, storekey.Marker{Name: slurm.JobName{Base: job.ID}, Job: job}.Key(), bytes.NewReader(nil), 0, sha256.Sum256(nil))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func put(ctx context.Context, s store.Store, key, path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	digest := sha256.New()
	size, err := io.Copy(digest, f)
	if err != nil {
		return err
	}
	return s.Put(ctx, key, f, size, [sha256.Size]byte(digest.Sum(nil)))
}
