package store

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/jobcrash/jobcrash/internal/storage/storekey"
)

// parallelEntries is how many Reindex writes at once.
const parallelEntries = 32

// calendared enters each part in its cluster's calendar, so that no writer can forget to. The entry
// is made from the part's key alone, and goes first: one without its part does no harm.
type calendared struct{ Store }

func (t calendared) Put(ctx context.Context, key string, src io.ReaderAt, size int64, sum [32]byte) error {
	if entry, ok := storekey.EntryOf(key); ok {
		if err := putEmpty(ctx, t.Store, entry.Key()); err != nil {
			return err
		}
		_ = t.begin(ctx, entry.Job.Cluster) // without it, a list is only slower
	} else if job, ok := storekey.ParseToldKey(key); ok {
		_ = t.begin(ctx, job.Cluster) // a claim may make the first user's folder before a part does
	}
	return t.Store.Put(ctx, key, src, size, sum)
}

// begin calls the calendar of a cluster complete if the store has none of its jobs yet.
func (t calendared) begin(ctx context.Context, cluster string) error {
	if complete, err := HasCalendar(ctx, t, cluster); complete || err != nil {
		return err
	}
	if users, err := Users(ctx, t, cluster); len(users) > 0 || err != nil {
		return err
	}
	return putEmpty(ctx, t.Store, storekey.CompleteKey(cluster))
}

func putEmpty(ctx context.Context, s Store, key string) error {
	return s.Put(ctx, key, bytes.NewReader(nil), 0, sha256.Sum256(nil))
}

// HasCalendar reports whether the caller may list a cluster's calendar, and it leads to every part.
func HasCalendar(ctx context.Context, s Store, cluster string) (bool, error) {
	found, err := s.List(ctx, storekey.CompleteKey(cluster))
	if errors.Is(err, ErrDenied) {
		return false, nil
	}
	return len(found) > 0, err
}

// Users returns the uids that have a folder in a cluster's.
func Users(ctx context.Context, s Store, cluster string) (uids []uint32, err error) {
	folders, err := s.Folders(ctx, cluster)
	for _, folder := range folders {
		if uid, err := strconv.ParseUint(folder, 10, 32); err == nil && strconv.FormatUint(uid, 10) == folder {
			uids = append(uids, uint32(uid))
		}
	}
	return uids, err
}

// Reindex adds the entries that a cluster's calendar lacks, and then calls it complete. It needs
// only a node's rights, and writes nothing in a folder that has neither parts nor entries.
func (w *Whole) Reindex(ctx context.Context, cluster string) (added int, err error) {
	entered := map[storekey.Entry]bool{}
	err = w.Walk(ctx, storekey.CalendarPrefix(cluster), func(o Object) error {
		if entry, ok := storekey.ParseEntry(o.Key); ok {
			entered[entry] = true
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	users, err := Users(ctx, w, cluster)
	puts, putting := errgroup.WithContext(ctx)
	puts.SetLimit(parallelEntries)
	for i := 0; i < len(users) && err == nil; i++ {
		err = w.Walk(putting, storekey.UserPrefix(cluster, users[i]), func(o Object) error {
			if entry, ok := storekey.EntryOf(o.Key); ok && !entered[entry] {
				entered[entry], added = true, added+1
				puts.Go(func() error { return putEmpty(putting, w, entry.Key()) })
			}
			return nil
		})
	}
	if err = cmp.Or(puts.Wait(), err); err != nil || len(entered) == 0 {
		return added, err
	}
	return added, putEmpty(ctx, w, storekey.CompleteKey(cluster))
}
