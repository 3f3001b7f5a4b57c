package catalog

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/storage/store"
	"github.com/jobcrash/jobcrash/internal/storage/storekey"
)

// slack is by how much the stays of one attempt may miss each other: clocks
// differ, and a node that ran no step knows only when its epilog began.
const slack = 5 * time.Second

// Attempt is one run of a job, known from a listing alone.
type Attempt struct {
	Job    storekey.Job
	Number int // from 1, among those under the same id and user
	End    time.Time

	parts   []archive.Item
	objects map[archive.Item]store.Object // of all attempts, which share their files
	others  map[string]bool               // keys that name no item
}

// Parts returns the attempt's parts.
func (a *Attempt) Parts() []archive.Item { return a.parts }

// Attempts sorts parts into attempts, oldest first. Slurm's restart counts
// collide, but all stays of an attempt include the moment it ended, and the next
// attempt starts only after every epilog.
func Attempts(listing []store.Object) []*Attempt {
	type place struct {
		job  storekey.Job
		node string
	}
	type part struct {
		place
		storekey.Stay
		item archive.Item
	}
	var parts []part
	objects, others := map[archive.Item]store.Object{}, map[string]bool{}
	for _, o := range listing {
		job, item, ok := storekey.ParseKey(o.Key)
		if !ok {
			others[o.Key] = true
			continue
		}
		objects[item] = o
		if stay, ok := storekey.ParsePartID(item.Name()); ok && item.Kind() == archive.KindPart {
			parts = append(parts, part{place{job, stay.Node}, stay, item})
		}
	}
	slices.SortStableFunc(parts, func(a, b part) int { return a.Start.Compare(b.Start) })

	var attempts []*Attempt
	var current *Attempt
	var starts map[place]time.Time
	for _, p := range parts {
		start, visited := starts[p.place]
		if current == nil || p.Start.After(current.End.Add(slack)) || visited && !start.Equal(p.Start) {
			current = &Attempt{Job: p.job, Number: len(attempts) + 1, objects: objects, others: others}
			attempts, starts = append(attempts, current), map[place]time.Time{}
		}
		starts[p.place] = p.Start
		current.parts = append(current.parts, p.item)
		if p.End.After(current.End) {
			current.End = p.End
		}
	}
	return attempts
}

// List returns every attempt in view, latest first.
func (c *Catalog) List(ctx context.Context) ([]*Attempt, error) {
	prefixes, err := c.userPrefixes(ctx)
	if err != nil {
		return nil, err
	}
	var attempts []*Attempt
	for _, prefix := range prefixes {
		objects, err := c.Store.List(ctx, prefix)
		if err != nil {
			return nil, err
		}
		byJob := map[storekey.Job][]store.Object{}
		for _, o := range objects {
			if job, _, ok := storekey.ParseKey(o.Key); ok {
				byJob[job] = append(byJob[job], o)
			}
		}
		for _, objects := range byJob {
			attempts = append(attempts, c.rejoin(ctx, Attempts(objects))...)
		}
	}
	slices.SortFunc(attempts, func(a, b *Attempt) int {
		return cmp.Or(b.End.Compare(a.End), cmp.Compare(b.Job.ID, a.Job.ID), cmp.Compare(b.Number, a.Number))
	})
	return attempts, nil
}

func (c *Catalog) userPrefixes(ctx context.Context) ([]string, error) {
	clusters, err := c.clusters(ctx)
	if err != nil {
		return nil, err
	}
	var prefixes []string
	for _, cluster := range clusters {
		if c.UID != nil {
			prefixes = append(prefixes, storekey.UserPrefix(cluster, *c.UID))
			continue
		}
		folders, err := c.Store.Folders(ctx, cluster)
		if err != nil {
			return nil, err
		}
		for _, folder := range folders {
			if uid, err := strconv.ParseUint(folder, 10, 32); err == nil {
				prefixes = append(prefixes, storekey.UserPrefix(cluster, uint32(uid)))
			}
		}
	}
	return prefixes, nil
}
