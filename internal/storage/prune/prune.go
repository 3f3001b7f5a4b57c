// Package prune holds a store to an age and a size, and clears away what uploads
// abandoned. It needs only the rights to list and to delete.
package prune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/storage/store"
	"github.com/jobcrash/jobcrash/internal/storage/storekey"
)

const (
	// abandonedAge is far longer than one object's upload takes. A node whose upload is discarded
	// begins it again.
	abandonedAge = 24 * time.Hour
	// quotaAge is how long the objects by which nodes count a user's jobs are kept.
	quotaAge = 35 * 24 * time.Hour
	// parallelDeletes is how many are under way at once.
	parallelDeletes = 16
)

// Pruner prunes a store once.
type Pruner struct {
	Store *store.Whole
	// Cluster is the only one to prune, or "" for all.
	Cluster string
	// Age and Size are the limits; 0 is none.
	Age    config.Duration
	Size   config.Size
	Now    time.Time
	DryRun bool
	// Out gets a line for each job and upload, and the totals.
	Out io.Writer
	Log *slog.Logger

	jobs, uploads, markers int
	bytes                  int64
	failures               int
	firstFailure           error
}

// Run goes on past what it cannot delete, unless the store is down.
func (p *Pruner) Run(ctx context.Context) error {
	err := p.run(ctx)
	if err == nil && p.failures > 0 {
		err = fmt.Errorf("%d could not be deleted; the first: %w", p.failures, p.firstFailure)
	}
	if err == nil || p.jobs+p.uploads+p.markers > 0 {
		p.report("%s in all; jobs: %d, abandoned uploads: %d, stale markers: %d", config.Size(p.bytes), p.jobs, p.uploads, p.markers)
	}
	if p.Store.KeptVersions() {
		fmt.Fprintln(p.Out, "the bucket keeps what was deleted as old versions, until a lifecycle rule like policies/lifecycle.json removes them")
	}
	if !p.DryRun && p.jobs+p.uploads+p.markers > 0 {
		p.Log.Info("pruned", "jobs", p.jobs, "bytes", p.bytes, "uploads", p.uploads, "markers", p.markers)
	}
	return err
}

func (p *Pruner) run(ctx context.Context) error {
	clusters, err := p.Store.Folders(ctx, "")
	clusters = slices.DeleteFunc(clusters, p.isExcluded)
	if err == nil {
		err = p.pruneJobs(ctx, clusters)
	}
	for _, cluster := range clusters {
		if err == nil {
			err = p.noteFailure(ctx, p.pruneQuota(ctx, cluster))
		}
		if err == nil {
			err = p.noteFailure(ctx, p.pruneLooks(ctx, cluster))
		}
	}
	if err != nil {
		return err
	}
	return p.pruneUploads(ctx)
}

// isExcluded reports whether a key is in a cluster that is not to be pruned.
func (p *Pruner) isExcluded(key string) bool {
	cluster, _, _ := strings.Cut(key, "/")
	return p.Cluster != "" && cluster != storekey.Clean(p.Cluster)
}

// noteFailure counts a failure, and returns it only if all further requests would fail too.
func (p *Pruner) noteFailure(ctx context.Context, err error) error {
	if err == nil || errors.Is(err, store.ErrUnavailable) || ctx.Err() != nil {
		return err
	}
	p.failures, p.firstFailure = p.failures+1, cmp.Or(p.firstFailure, err)
	return nil
}

func (p *Pruner) pruneQuota(ctx context.Context, cluster string) error {
	return p.sweep(ctx, cluster+"/quota/", func(o store.Object) bool { return o.Size == 0 && p.Now.Sub(o.Modified) > quotaAge })
}

// pruneLooks removes what a node could not remove when its job ended.
func (p *Pruner) pruneLooks(ctx context.Context, cluster string) error {
	return p.sweep(ctx, cluster+"/"+storekey.LooksFolder+"/", func(o store.Object) bool {
		return isLook(o.Key) && p.Now.Sub(o.Modified) > abandonedAge
	})
}

// isLook reports whether a key has the form CLUSTER/looks/UID.JOBID/NAME.
func isLook(key string) bool {
	names := strings.Split(key, "/")
	if len(names) != 4 || names[1] != storekey.LooksFolder {
		return false
	}
	uid, id, _ := strings.Cut(names[2], ".")
	_, isUser := number(uid)
	_, isJob := number(id)
	return isUser && isJob
}

func (p *Pruner) sweep(ctx context.Context, prefix string, isStale func(store.Object) bool) error {
	old, err := p.find(ctx, prefix, isStale)
	if err == nil {
		err = p.delete(ctx, old)
	}
	if err == nil {
		p.markers += len(old)
	}
	return err
}

func (p *Pruner) pruneUploads(ctx context.Context) error {
	uploads, err := p.Store.Uploads(ctx)
	for _, u := range uploads {
		if err != nil || p.Now.Sub(u.Since) < abandonedAge || !isOurKey(u.Key) || p.isExcluded(u.Key) {
			continue
		}
		if !p.DryRun {
			err = p.Store.Discard(ctx, u)
		}
		if err == nil {
			p.uploads++
			p.report("the upload %s, abandoned %s", u.Key, u.Since.Format(time.DateOnly))
		}
		err = p.noteFailure(ctx, err)
	}
	return err
}

// isOurKey reports whether a node could have sent key. A bucket may be shared.
func isOurKey(key string) bool {
	names := strings.SplitN(key, "/", 4)
	if len(names) < 4 {
		return false
	}
	_, isUser := number(names[1])
	return slices.Contains([]string{storekey.IndexFolder, storekey.QuotaFolder, storekey.CalendarFolder}, names[1]) ||
		isLook(key) || isUser && (inJob(names[3]) || names[2] == "@index")
}

// number reads a uid or job id as it is written in a key.
func number(name string) (uint32, bool) {
	n, err := strconv.ParseUint(name, 10, 32)
	return uint32(n), err == nil && strconv.FormatUint(n, 10) == name
}

// find returns the objects under prefix that match.
func (p *Pruner) find(ctx context.Context, prefix string, match func(store.Object) bool) (found []store.Object, err error) {
	err = p.Store.Walk(ctx, prefix, func(o store.Object) error {
		if match(o) {
			found = append(found, o)
		}
		return nil
	})
	return found, err
}

func (p *Pruner) delete(ctx context.Context, objects []store.Object) error {
	if p.DryRun {
		return nil
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelDeletes)
	for _, o := range objects {
		group.Go(func() error { return p.Store.Delete(ctx, o.Key) })
	}
	return group.Wait()
}

func (p *Pruner) report(format string, args ...any) {
	verb := "deleted "
	if p.DryRun {
		verb = "would delete "
	}
	fmt.Fprintf(p.Out, verb+format+"\n", args...)
}
