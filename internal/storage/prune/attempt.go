package prune

import (
	"path"
	"slices"
	"strings"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/storage/catalog"
	"github.com/jobcrash/jobcrash/internal/storage/store"
	"github.com/jobcrash/jobcrash/internal/storage/storekey"
)

// attempt is the objects of one attempt of a job, which are deleted together.
type attempt struct {
	parts, rest []store.Object
	size        int64
	// stored is when it was last written, by the store's clock. It is never before
	// that of an earlier attempt, so that they go in order.
	stored time.Time
	ended  time.Time // by the nodes' clocks
}

// split divides the objects in a job's folder among its attempts, oldest first.
// What is named after no part goes with the last: a node does not send a binary
// that an earlier attempt stored, however long ago.
func split(objects []store.Object) []*attempt {
	var attempts []*attempt
	byPart := map[string]*attempt{}
	for _, found := range catalog.Attempts(objects) {
		a := &attempt{ended: found.End}
		attempts = append(attempts, a)
		for _, part := range found.Parts() {
			byPart[part.Name()] = a
		}
	}
	if len(attempts) == 0 && len(objects) > 0 {
		attempts = []*attempt{{}} // what an interrupted run left
	}
	for _, o := range objects {
		a := attempts[len(attempts)-1]
		for name := path.Base(o.Key); strings.Contains(name, "."); name = strings.TrimSuffix(name, path.Ext(name)) {
			if owner := byPart[name]; owner != nil {
				a = owner
				break
			}
		}
		a.add(o)
	}
	for i := 1; i < len(attempts); i++ {
		attempts[i].stored = later(attempts[i].stored, attempts[i-1].stored)
	}
	return attempts
}

func (a *attempt) add(o store.Object) {
	if _, item, ok := storekey.ParseKey(o.Key); ok && item.Kind() == archive.KindPart {
		a.parts = append(a.parts, o)
	} else {
		a.rest = append(a.rest, o)
	}
	a.size, a.stored = a.size+o.Size, later(a.stored, o.Modified)
}

func later(a, b time.Time) time.Time { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }
