package catalog

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/jobcrash/jobcrash/internal/storage/store"
	"github.com/jobcrash/jobcrash/internal/storage/storekey"
)

const day = 24 * 3600

// listedKeys is a store of which only the keys exist.
type listedKeys struct {
	store.Store
	keys   []string
	broken string // a prefix that cannot be listed
	sent   atomic.Int64
}

func (s *listedKeys) List(_ context.Context, prefix string) (objects []store.Object, err error) {
	if prefix == s.broken {
		return nil, store.ErrUnavailable
	}
	for _, key := range s.keys {
		if strings.HasPrefix(key, prefix) {
			objects = append(objects, store.Object{Key: key})
		}
	}
	s.sent.Add(int64(len(objects)))
	return objects, nil
}

func (s *listedKeys) Folders(_ context.Context, prefix string) (names []string, err error) {
	for _, key := range s.keys {
		rest, ok := strings.CutPrefix(key, prefix)
		if name, _, nested := strings.Cut(strings.TrimPrefix(rest, "/"), "/"); ok && nested {
			names = append(names, name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names))), nil
}

func (s *listedKeys) add(job storekey.Job, node string, start, end int64) {
	key := fmt.Sprintf("%sparts/%s.%d.%d.a.zip", job.Prefix(), node, start, end)
	entry, _ := storekey.EntryOf(key)
	s.keys = append(s.keys, key, entry.Key())
}

// list returns at most n attempts.
func list(t *testing.T, s store.Store, period Period, n int) (lines []string) {
	t.Helper()
	attempts, failure := (&Catalog{Store: s}).List(t.Context(), period)
	for a := range attempts {
		if lines = append(lines, fmt.Sprint(a.End.Unix(), a.Job, a.Number, len(a.parts))); len(lines) == n {
			break
		}
	}
	if err := failure(); err != nil {
		t.Fatal(err)
	}
	return lines
}

func TestCalendarGivesWhatAScanGives(t *testing.T) {
	random, s := rand.New(rand.NewPCG(1, 2)), &listedKeys{broken: "none"}
	// Attempts crowd round midnights, and each job has several, whose nodes end minutes apart.
	var ends []int64
	for id := range uint32(60) {
		job := storekey.Job{Cluster: []string{"a", "b"}[id%2], UID: id % 7, ID: id / 3}
		for attempt := range int64(3) {
			start := (1+attempt)*day - 200
			first, second := start+random.Int64N(400), start+random.Int64N(400)
			s.add(job, "n1", start, first)
			s.add(job, "n2", start, second)
			ends = append(ends, max(first, second))
		}
	}
	s.keys = append(s.keys, "a/calendar/2/172800.1.999") // its part has not arrived
	// Neither calendar is young.
	for n := range int64(youngDays) {
		for _, cluster := range []string{"a", "b"} {
			s.keys = append(s.keys, storekey.Entry{Job: storekey.Job{Cluster: cluster, ID: 999}, Minute: (10 + n) * day}.Key())
		}
	}
	scanned := s.keys
	for i := range 20 {
		// The first period is all of time.
		period, want := Period{}, len(ends)
		if i > 0 {
			since, until := ends[random.IntN(len(ends))], ends[random.IntN(len(ends))]
			since, until = min(since, until), max(since, until)
			period = Period{time.Unix(since, 0), time.Unix(until, 0)}
			want = len(slices.DeleteFunc(slices.Clone(ends), func(end int64) bool { return end < since || end >= until }))
		}
		s.keys = scanned
		all := list(t, s, period, -1)
		if len(all) != want {
			t.Errorf("%v: %d attempts, want %d", period, len(all), want)
		}
		for _, cluster := range []string{"a", "b"} {
			s.keys = append(s.keys, storekey.CompleteKey(cluster))
			if diff := cmp.Diff(all, list(t, s, period, -1)); diff != "" {
				t.Errorf("%v, with a calendar up to %s (-scan +calendar):\n%s", period, cluster, diff)
			}
		}
	}
}

func days(n int64) *listedKeys {
	s := &listedKeys{keys: []string{storekey.CompleteKey("a")}, broken: "none"}
	for i := range 20 * n {
		end := 1000*day - i*day/20
		s.add(storekey.Job{Cluster: "a", UID: 1, ID: uint32(i)}, "n1", end-1, end)
	}
	return s
}

func TestLatestJobsCostTheSameInALargerStore(t *testing.T) {
	for period, n := range map[Period]int{{Since: time.Unix(999*day, 0)}: -1, {}: 21} {
		small, large := days(40), days(400)
		got, want := list(t, large, period, n), list(t, small, period, n)
		if len(got) != 21 || !slices.Equal(got, want) || large.sent.Load() != small.sent.Load() {
			t.Errorf("%v: %d attempts from %d keys, and %d from %d in the small store", period, len(got), large.sent.Load(), len(want), small.sent.Load())
		}
	}
}

func TestJobOfAnEarlierReleaseIsListedBesideAYoungCalendar(t *testing.T) {
	s := days(youngDays - 1)
	s.keys = append(s.keys, fmt.Sprintf("a/2/9000/parts/n2.5.%d.a.zip", 1001*day))
	if got := list(t, s, Period{}, 1); !strings.Contains(got[0], "9000") {
		t.Errorf("the latest attempt is %s", got)
	}
}

func TestManyJobsOfFewDaysAreFoundThroughTheCalendar(t *testing.T) {
	s := &listedKeys{keys: []string{storekey.CompleteKey("a")}, broken: "a/1/"}
	for i := range int64(youngEntries + 1) {
		s.add(storekey.Job{Cluster: "a", UID: 1, ID: uint32(i)}, "n1", 0, 60*i+1)
	}
	if got := list(t, s, Period{}, 5); len(got) != 5 {
		t.Errorf("listed %q", got)
	}
}

func TestAListingThatFailsIsNotPassedOver(t *testing.T) {
	s := days(40)
	for _, s.broken = range []string{"a/calendar/complete", "a/calendar/997/", "a/1/50/"} {
		attempts, failure := (&Catalog{Store: s}).List(t.Context(), Period{})
		if n := len(slices.Collect(attempts)); failure() == nil {
			t.Errorf("without %s, %d attempts and no error", s.broken, n)
		}
	}
}
