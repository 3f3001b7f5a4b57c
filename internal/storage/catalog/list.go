package catalog

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/storage/store"
	"github.com/jobcrash/jobcrash/internal/storage/storekey"
)

// This many folders of jobs or users are listed together, and this many days of a calendar.
const (
	listsAtOnce = 32
	daysAtOnce  = 4
)

// A calendar of at most this many days and entries is young, and is not relied on. The node that
// began it could not know whether the others run a release that writes none, and prune may not have
// checked it yet. So few jobs are quickly listed without it.
const (
	youngDays    = 31
	youngEntries = 1000
)

// Period is the time from Since to just before Until. A zero Until sets no end.
type Period struct{ Since, Until time.Time }

// meets reports whether some of the time from first to last is in the period.
func (p Period) meets(first, last time.Time) bool {
	return !last.Before(p.Since) && (p.Until.IsZero() || first.Before(p.Until))
}

// List yields the attempts in view that ended in a period, latest first. After the loop, failure
// returns the error that cut it short, if any. Where a cluster has a calendar, List looks only at
// the jobs that it yields and at a few more. Elsewhere it first lists all that is in view.
func (c *Catalog) List(ctx context.Context, period Period) (attempts iter.Seq[*Attempt], failure func() error) {
	var err error
	return func(yield func(*Attempt) bool) {
		l := &listing{Catalog: c, period: period, days: map[storekey.Day][]string{}}
		err = l.run(ctx, yield)
	}, func() error { return err }
}

// listing is the state of one List.
type listing struct {
	*Catalog
	period Period
	days   map[storekey.Day][]string // the clusters whose calendars have each day of the period
	found  []*Attempt                // and not yet yielded, latest last
}

// folder is the attempts under a prefix.
type folder struct {
	attempts []*Attempt
	err      error
}

func byEnd(a, b *Attempt) int {
	return cmp.Or(a.End.Compare(b.End), cmp.Compare(a.Job.ID, b.Job.ID), cmp.Compare(a.Number, b.Number),
		cmp.Compare(a.Job.UID, b.Job.UID), cmp.Compare(a.Job.Cluster, b.Job.Cluster))
}

func (l *listing) run(ctx context.Context, yield func(*Attempt) bool) error {
	clusters, err := l.clusters(ctx)
	for i := 0; i < len(clusters) && err == nil; i++ {
		err = l.survey(ctx, clusters[i])
	}
	if err != nil {
		return err
	}
	slices.SortFunc(l.found, byEnd)

	type lead struct {
		storekey.Entry
		folder
	}
	follow := func(e storekey.Entry) lead { return lead{e, l.read(ctx, e.Job.Prefix())} }
	for next := range lists.Ahead(listsAtOnce, l.entries(ctx, &err), follow) {
		if next.err != nil {
			return next.err
		}
		// Every attempt that ended after this entry's minute has been found.
		if !l.release(next.Time().Add(time.Minute), yield) {
			return nil
		}
		for _, a := range next.attempts {
			at, _ := slices.BinarySearchFunc(l.found, a, byEnd)
			l.found = slices.Insert(l.found, at, a)
		}
	}
	if err == nil {
		l.release(time.Time{}, yield)
	}
	return err
}

// release yields the attempts that ended at t or later, and reports whether more are wanted.
func (l *listing) release(t time.Time, yield func(*Attempt) bool) bool {
	for n := len(l.found) - 1; n >= 0 && !l.found[n].End.Before(t); n-- {
		if !yield(l.found[n]) {
			return false
		}
		l.found = slices.Delete(l.found, n, n+1)
	}
	return true
}

// survey learns the days of a cluster's calendar, or else finds all its attempts.
func (l *listing) survey(ctx context.Context, cluster string) error {
	if l.UID != nil {
		return l.scan(ctx, cluster, []uint32{*l.UID})
	}
	days, err := l.calendar(ctx, cluster)
	if err != nil {
		return err
	} else if days == nil {
		users, err := store.Users(ctx, l.Store, cluster)
		return cmp.Or(err, l.scan(ctx, cluster, users))
	}
	for _, day := range days {
		if l.period.meets(day.Time(), (day + 1).Time()) {
			l.days[day] = append(l.days[day], cluster)
		}
	}
	return nil
}

// calendar returns the days of a cluster's calendar, or nil if that is incomplete or young.
func (l *listing) calendar(ctx context.Context, cluster string) (days []storekey.Day, err error) {
	if complete, err := store.HasCalendar(ctx, l.Store, cluster); !complete || err != nil {
		return nil, err
	}
	names, err := l.Store.Folders(ctx, storekey.CalendarPrefix(cluster))
	for _, name := range names {
		if n, err := strconv.ParseUint(name, 10, 32); err == nil {
			days = append(days, storekey.Day(n))
		}
	}
	if err != nil || len(days) > youngDays {
		return days, err
	}
	entries := 0
	for _, day := range days {
		objects, err := l.Store.List(ctx, day.Prefix(cluster))
		if entries += len(objects); err != nil || entries > youngEntries {
			return days, err
		}
	}
	return nil, nil
}

func (l *listing) scan(ctx context.Context, cluster string, users []uint32) error {
	read := func(uid uint32) folder { return l.read(ctx, storekey.UserPrefix(cluster, uid)) }
	for f := range lists.Ahead(listsAtOnce, slices.Values(users), read) {
		if f.err != nil {
			return f.err
		}
		l.found = append(l.found, f.attempts...)
	}
	return nil
}

// entries yields each job's latest entry in the period, latest first. It stops at an error, which
// it leaves in failure.
func (l *listing) entries(ctx context.Context, failure *error) iter.Seq[storekey.Entry] {
	return func(yield func(storekey.Entry) bool) {
		seen := map[storekey.Job]bool{}
		days := slices.SortedFunc(maps.Keys(l.days), func(a, b storekey.Day) int { return cmp.Compare(b, a) })
		read := func(day storekey.Day) page { return l.readDay(ctx, day) }
		for p := range lists.Ahead(daysAtOnce, slices.Values(days), read) {
			if *failure = p.err; p.err != nil {
				return
			}
			for _, e := range p.entries {
				if !seen[e.Job] && !yield(e) {
					return
				}
				seen[e.Job] = true
			}
		}
	}
}

// page is the entries of one day, latest first.
type page struct {
	entries []storekey.Entry
	err     error
}

func (l *listing) readDay(ctx context.Context, day storekey.Day) page {
	var entries []storekey.Entry
	for _, cluster := range l.days[day] {
		objects, err := l.Store.List(ctx, day.Prefix(cluster))
		if err != nil {
			return page{err: err}
		}
		for _, o := range objects {
			if e, ok := storekey.ParseEntry(o.Key); ok && l.period.meets(e.Time(), e.Time().Add(time.Minute)) {
				entries = append(entries, e)
			}
		}
	}
	slices.SortFunc(entries, func(a, b storekey.Entry) int { return cmp.Compare(b.Minute, a.Minute) })
	return page{entries: entries}
}

// read returns the attempts in the period of all the jobs under a prefix.
func (l *listing) read(ctx context.Context, prefix string) (f folder) {
	objects, err := l.Store.List(ctx, prefix)
	byJob := map[storekey.Job][]store.Object{}
	for _, o := range objects {
		if job, _, ok := storekey.ParseKey(o.Key); ok {
			byJob[job] = append(byJob[job], o)
		}
	}
	inPeriod := func(a *Attempt) bool { return l.period.meets(a.End, a.End) }
	for _, objects := range byJob {
		// An attempt that is joined from several ends when one of them does.
		if attempts := Attempts(objects); slices.ContainsFunc(attempts, inPeriod) {
			f.attempts = append(f.attempts, lists.Where(l.mergeSplit(ctx, attempts), inPeriod)...)
		}
	}
	f.err = err
	return f
}
