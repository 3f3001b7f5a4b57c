package prune

import (
	"context"
	"slices"

	"github.com/jobcrash/jobcrash/internal/storage/store"
	"github.com/jobcrash/jobcrash/internal/storage/storekey"
)

// checkTimeline compares a cluster's timeline with the entries that its parts call for, which were
// listed before. It deletes those whose parts are gone. If one is missing, as when a node runs an
// earlier release, it stops readers from relying on the timeline.
func (p *Pruner) checkTimeline(ctx context.Context, cluster string, wanted map[storekey.Entry]bool) error {
	complete, missing := storekey.CompleteKey(cluster), len(wanted)
	var claim []store.Object
	err := p.sweep(ctx, storekey.TimelinePrefix(cluster), func(o store.Object) bool {
		entry, ok := storekey.ParseEntry(o.Key)
		if o.Key == complete {
			claim = append(claim, o)
		} else if ok && wanted[entry] {
			missing--
		}
		return ok && !wanted[entry] && p.Now.Sub(o.Modified) > abandonedAge
	})
	if err != nil || missing == 0 || claim == nil {
		return err
	}
	if err = p.delete(ctx, claim); err == nil {
		p.report("%s, since entries are missing: %d; list is slow until every node is upgraded and you run jobcrash reindex", complete, missing)
	}
	return err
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
