package prune

import (
	"context"
	"fmt"
	"slices"

	"github.com/jobcrash/jobcrash/internal/storage/store"
	"github.com/jobcrash/jobcrash/internal/storage/storekey"
)

// checkCalendar compares a cluster's calendar with the entries that its parts call for, which were
// listed before. It deletes those whose parts are gone. If one is missing, as when a node runs an
// earlier release, it stops readers from relying on the calendar.
func (p *Pruner) checkCalendar(ctx context.Context, cluster string, wanted map[storekey.Entry]bool) error {
	complete, missing := storekey.CompleteKey(cluster), len(wanted)
	var claim []store.Object
	err := p.sweep(ctx, storekey.CalendarPrefix(cluster), func(o store.Object) bool {
		entry, ok := storekey.ParseEntry(o.Key)
		if o.Key == complete {
			claim = append(claim, o)
		} else if ok && wanted[entry] {
			missing--
		}
		return ok && !wanted[entry] && p.Now.Sub(o.Modified) > abandonedAge
	})
	if err != nil || len(wanted) == 0 || missing == 0 && claim != nil {
		return err
	}
	if err := p.delete(ctx, claim); err != nil {
		return err
	} else if claim != nil {
		p.report("%s, since entries are missing: %d", complete, missing)
	}
	fmt.Fprintf(p.Out, "list is slow for %s, whose calendar is not complete; once every node is upgraded, run: jobcrash reindex\n", cluster)
	return nil
}

// endCalendar removes the mark of a cluster that has no job left, so that a retired cluster leaves
// the store. Its next job would begin the calendar anew.
func (p *Pruner) endCalendar(ctx context.Context, cluster string) error {
	if users, err := store.Users(ctx, p.Store, cluster); len(users) > 0 || err != nil {
		return err
	}
	return p.delete(ctx, []store.Object{{Key: storekey.CompleteKey(cluster)}})
}

func (a *attempt) entries() (entries []storekey.Entry) {
	for _, part := range a.parts {
		if entry, ok := storekey.EntryOf(part.Key); ok && !slices.Contains(entries, entry) {
			entries = append(entries, entry)
		}
	}
	return entries
}

// entriesNotOf returns the attempt's entries, but for those that it shares with others.
func (a *attempt) entriesNotOf(others []*attempt) (objects []store.Object) {
	for _, entry := range a.entries() {
		if !slices.ContainsFunc(others, func(other *attempt) bool { return slices.Contains(other.entries(), entry) }) {
			objects = append(objects, store.Object{Key: entry.Key()})
		}
	}
	return objects
}
