package madeup

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
	"github.com/jobcrash/jobcrash/internal/storage/store"
	"github.com/jobcrash/jobcrash/internal/storage/storekey"
)

// Folder is where the job is in a store.
func (j Job) Folder() storekey.Job { return storekey.Job{Cluster: "lab", UID: 1000, ID: j.ID} }

// Put stores the archive of one item, as a node does, and returns its size.
func (j Job) Put(ctx context.Context, s store.Store, item archive.Item, fill func(*archive.Writer) error) (int, error) {
	var data bytes.Buffer
	w := archive.NewWriter(&data)
	if err := errors.Join(fill(w), w.Close()); err != nil {
		return 0, err
	}
	return data.Len(), s.Put(ctx, j.Folder().Key(item), bytes.NewReader(data.Bytes()), int64(data.Len()), sha256.Sum256(data.Bytes()))
}

// PutPart stores a part and the job's marker, and returns the part's size.
func (j Job) PutPart(ctx context.Context, s store.Store, p *archive.Part) (int, error) {
	size, err := j.Put(ctx, s, archive.PartItem(p.ID), func(w *archive.Writer) error { return w.WritePart(p) })
	marker := storekey.Marker{Name: slurm.JobName{Base: j.ID}, Job: j.Folder()}
	return size, errors.Join(err, s.Put(ctx, marker.Key(), bytes.NewReader(nil), 0, sha256.Sum256(nil)))
}
