// Package catalog finds jobs in a store. It turns a job id as Slurm prints it
// into one attempt of one job, though ids are reused and jobs are requeued.
package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
	"github.com/jobcrash/jobcrash/internal/storage/jobdata"
	"github.com/jobcrash/jobcrash/internal/storage/store"
	"github.com/jobcrash/jobcrash/internal/storage/storekey"
)

// ErrNoJob means that the store has nothing under a job id.
var ErrNoJob = errors.New("no node's report of it has arrived, which does not tell how it ended\n" +
	"if it failed, its parts may still wait on its nodes, as they do while the store cannot be reached\n" +
	"nothing is stored of a job that succeeded, runs well so far, opted out or was pruned; sacct has Slurm's word on it")

// Catalog is a view of a store.
type Catalog struct {
	Store store.Store
	// Cluster and UID narrow the view, when set.
	Cluster string
	UID     *uint32
}

// Open returns an attempt of a job, counted from 1, or the latest for 0, and how
// many there are. Of several users' jobs under one id, it prefers the caller's.
// For an array in which several elements failed, the error is an *ArrayError.
func (c *Catalog) Open(ctx context.Context, name slurm.JobName, attempt int) (job *jobdata.Job, attempts int, err error) {
	markers, err := c.resolve(ctx, name)
	if err != nil {
		return nil, 0, err
	}
	return c.open(ctx, name, markers, attempt)
}

func (c *Catalog) open(ctx context.Context, name slurm.JobName, markers []marker, attempt int) (job *jobdata.Job, attempts int, err error) {
	var objects []store.Object
	for _, m := range markers {
		listed, err := c.Store.List(ctx, m.Job.Prefix())
		if err != nil {
			return nil, 0, err
		}
		objects = append(objects, listed...)
	}
	all := c.mergeSplit(ctx, Attempts(objects))
	if len(all) > 1 && markers[0].Name.Separator != "" {
		// The number behind an alias may since have been given to another job.
		all = slices.DeleteFunc(all, func(a *Attempt) bool { return !c.hasAlias(ctx, a, markers[0].Name) })
	}
	switch {
	case len(all) == 0:
		return nil, 0, fmt.Errorf("job %s is not in the store: %w", name, ErrNoJob)
	case attempt > len(all):
		return nil, 0, fmt.Errorf("job %s has no attempt %d: the store holds %d", name, attempt, len(all))
	}
	if job, err = c.Load(ctx, name.String(), all[cmp.Or(attempt, len(all))-1]); err != nil {
		return nil, 0, fmt.Errorf("job %s: %w", name, err)
	}
	return job, len(all), nil
}

// Load reads the evidence of an attempt, and none of its bulk.
func (c *Catalog) Load(ctx context.Context, name string, a *Attempt) (*jobdata.Job, error) {
	job, err := jobdata.Load(name, c.source(ctx, a), a.parts)
	if err == nil {
		job.Owner = &a.Job.UID
	}
	return job, err
}

// readParts returns some of an attempt's parts, or nil if none can be read. Whoever
// opens the attempt gets the error.
func (c *Catalog) readParts(ctx context.Context, a *Attempt, parts []archive.Item) []*archive.Part {
	job, err := jobdata.Load("", c.source(ctx, a), parts)
	if err != nil {
		return nil
	}
	defer job.Close()
	return job.Parts
}

// hasAlias is true of an unreadable attempt too, so that its error is reported if it is chosen.
func (c *Catalog) hasAlias(ctx context.Context, a *Attempt, name slurm.JobName) bool {
	parts := c.readParts(ctx, a, a.parts)
	return parts == nil || slices.ContainsFunc(parts, func(p *archive.Part) bool {
		alias, ok := aliasOf(p)
		return ok && alias.Base == name.Base
	})
}

func (c *Catalog) clusters(ctx context.Context) ([]string, error) {
	if c.Cluster != "" {
		return []string{storekey.Clean(c.Cluster)}, nil
	}
	return c.Store.Folders(ctx, "")
}
