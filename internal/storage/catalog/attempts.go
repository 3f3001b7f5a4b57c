package catalog

import (
	"context"
	"slices"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/storage/store"
	"github.com/jobcrash/jobcrash/internal/storage/storekey"
)

// maxGap is how long after an attempt's end one of its parts may seem to start: clocks differ, and
// a node that ran no step knows only when its epilog began.
const maxGap = 5 * time.Second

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

// Size returns how many bytes the attempt's parts take in the store.
func (a *Attempt) Size() (size int64) {
	for _, part := range a.parts {
		size += a.objects[part].Size
	}
	return size
}

// Attempts sorts parts into attempts, oldest first. Slurm's restart counts do not tell attempts
// apart, so it goes by the parts' times: every part of an attempt spans the moment that it ended,
// and the next attempt starts only after every epilog.
func Attempts(listing []store.Object) []*Attempt {
	type place struct {
		job  storekey.Job
		node string
	}
	type part struct {
		place
		storekey.Span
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
		if span, ok := storekey.ParsePartID(item.Name()); ok && item.Kind() == archive.KindPart {
			parts = append(parts, part{place{job, span.Node}, span, item})
		}
	}
	slices.SortStableFunc(parts, func(a, b part) int { return a.Start.Compare(b.Start) })

	var attempts []*Attempt
	var current *Attempt
	var starts map[place]time.Time
	for _, p := range parts {
		start, seen := starts[p.place]
		if current == nil || p.Start.After(current.End.Add(maxGap)) || seen && !start.Equal(p.Start) {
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

// maxSkew is more than the difference of clocks, or the delay of an epilog, that a
// working cluster has. MUNGE refuses nodes whose clocks are five minutes apart.
const maxSkew = 10 * time.Minute

// mergeSplit joins the attempts that Attempts split by mistake, because a node's clock was off, or
// it ran no step and its epilog began late. That node's part would pass for the latest attempt.
func (c *Catalog) mergeSplit(ctx context.Context, attempts []*Attempt) (joined []*Attempt) {
	for _, a := range attempts {
		if n := len(joined); n > 0 && c.continues(ctx, joined[n-1], a) {
			last := joined[n-1]
			if last.parts = append(last.parts, a.parts...); a.End.After(last.End) {
				last.End = a.End
			}
			continue
		}
		joined = append(joined, a)
		a.Number = len(joined)
	}
	return joined
}

// continues reports whether later is really the rest of earlier. It reads a part of each only where
// the listing leaves a doubt.
func (c *Catalog) continues(ctx context.Context, earlier, later *Attempt) bool {
	reported, running := map[string]bool{}, true // a job that runs may reach another node at any time
	for _, item := range earlier.parts {
		reported[spanOf(item).Node], running = true, running && spanOf(item).Interim
	}
	if !running && spanOf(later.parts[0]).Start.Sub(earlier.End) > maxSkew ||
		slices.ContainsFunc(later.parts, func(item archive.Item) bool { return reported[spanOf(item).Node] }) {
		return false
	}
	a, b := c.readParts(ctx, earlier, earlier.parts[:1]), c.readParts(ctx, later, later.parts[:1])
	if a == nil || b == nil || a[0].Job.Nodes == "" || a[0].Job.Nodes != b[0].Job.Nodes {
		return false
	}
	// A node learns the count of restarts from a step.
	return a[0].Job.Restarts == b[0].Job.Restarts || len(a[0].Steps) == 0 || len(b[0].Steps) == 0
}

func spanOf(part archive.Item) storekey.Span {
	span, _ := storekey.ParsePartID(part.Name()) // Attempts keeps only the parts whose ids parse
	return span
}
