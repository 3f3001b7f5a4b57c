package upload

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/base/metrics"
	"github.com/jobcrash/jobcrash/internal/capture/spool"
	"github.com/jobcrash/jobcrash/internal/storage/store"
	"github.com/jobcrash/jobcrash/internal/storage/storekey"
)

// site is a spool and a store, with one uploader between them.
type site struct {
	*Uploader
	t     *testing.T
	spool spool.Spool
}

func newSite(t *testing.T, limits config.Upload) site {
	cfg := &config.Config{Spool: t.TempDir() + "/spool", Store: "file://" + t.TempDir(), Upload: limits}
	u, err := New(cfg, slog.New(slog.DiscardHandler), new(metrics.Counters))
	if err != nil {
		t.Fatal(err)
	}
	return site{u, t, spool.At(cfg.Spool)}
}

func (s site) deliver(job, array uint32, ended time.Time, part string, items ...string) {
	s.seal(job, array, ended, part, items...)
	if err := s.Spool(s.t.Context(), s.spool); err != nil {
		s.t.Fatal(err)
	}
}

// seal fills an outbox with items of ten bytes each.
func (s site) seal(job, array uint32, ended time.Time, part string, items ...string) {
	const content = "ten bytes."
	sum := sha256.Sum256([]byte(content))
	box, lock, err := s.spool.Claim(job, ended)
	if err != nil {
		s.t.Fatal(err)
	}
	for _, item := range items {
		err = errors.Join(err, box.Seal(func(w io.Writer) (spool.Object, error) {
			n, err := io.WriteString(w, content)
			return spool.Object{Key: fmt.Sprintf("lab/0/%d/%s.zip", job, item), Size: int64(n), SHA256: sum[:], Part: part, Array: array}, err
		}))
	}
	if err := errors.Join(err, lock.Close()); err != nil {
		s.t.Fatal(err)
	}
}

func (s site) holds(want ...string) {
	s.t.Helper()
	objects, err := s.Store.List(s.t.Context(), "lab/0/")
	var keys []string
	for _, o := range objects {
		keys = append(keys, strings.TrimPrefix(o.Key, "lab/0/"))
	}
	if !slices.Equal(keys, want) {
		s.t.Errorf("the store holds %q (%v), want %q", keys, err, want)
	}
	if left, err := s.spool.Outboxes(); len(left) > 0 || err != nil {
		s.t.Errorf("the spool holds %v (%v)", left, err)
	}
}

func TestNodesShareFilesAndTheJobsLimit(t *testing.T) {
	s := newSite(t, config.Upload{JobLimit: 15})
	for _, node := range []string{"a", "b", "c"} {
		s.deliver(7, 0, time.Now(), node, "cores/"+node+".0", "files/same")
	}
	s.holds("7/cores/a.0.zip", "7/cores/b.0.zip", "7/files/same.zip", "7/left-out/upload.job_limit/c")
	if s.Objects != 3 {
		t.Errorf("sent %d objects, want 3", s.Objects)
	}
}

func TestQuotasCountJobsAndNotNodes(t *testing.T) {
	s := newSite(t, config.Upload{FullPerArray: 1, FullPerUser: 2})
	day := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	s.deliver(1, 1, day, "a", "cores/a.0")
	s.deliver(2, 1, day, "a", "parts/a", "cores/a.0")
	s.deliver(1, 1, day, "b", "cores/b.0")
	s.deliver(3, 0, day, "a", "cores/a.0")
	s.deliver(4, 0, day, "a", "parts/a", "cores/a.0", "files/x")
	s.deliver(5, 0, day.AddDate(0, 0, 1), "a", "cores/a.0")
	s.holds("1/cores/a.0.zip", "1/cores/b.0.zip", "2/left-out/upload.full_per_array/a", "2/parts/a.zip",
		"3/cores/a.0.zip", "4/left-out/upload.full_per_user/a", "4/parts/a.zip", "5/cores/a.0.zip")
}

// burst is a store whose claims all fall in one second, and grow with each listing.
type burst struct {
	store.Store
	listings [][]string
}

func (b *burst) List(_ context.Context, prefix string) (claims []store.Object, _ error) {
	for _, job := range b.listings[0] {
		claims = append(claims, store.Object{Key: prefix + job, Modified: time.Unix(1, 0)})
	}
	b.listings = b.listings[1:]
	return claims, nil
}

func TestClaimsOfOneSecondDoNotShareAPlace(t *testing.T) {
	s := newSite(t, config.Upload{})
	s.Store = &burst{s.Store, [][]string{nil, {"5", "6"}, {"4", "5", "6"}}}
	r := &round{Uploader: s.Uploader, admitted: map[string]bool{}, marked: map[string]bool{}}
	if r.withinQuota(t.Context(), storekey.Job{ID: 5}, "quota/", 1) {
		t.Error("job 5 took the place that job 4 gets")
	}
}

func TestTenThousandNodesDoNotSendAtOnce(t *testing.T) {
	const nodes = 10000
	evidence, bulk := map[time.Duration]int{}, map[time.Duration]int{}
	for range nodes {
		e, b := Delays(nodes)
		evidence[e.Truncate(time.Second)]++
		bulk[b.Truncate(time.Second)]++
	}
	// Chance exceeds these less than once in 10^12 runs.
	for second, n := range evidence {
		if n > 2*evidenceRate || bulk[second] > 4*bulkRate || second >= time.Minute {
			t.Errorf("at %s, %d nodes send evidence and %d bulk", second, n, bulk[second])
		}
	}
	if e, b := Delays(2); e+b != 0 {
		t.Errorf("a small job waits %s and %s", e, b)
	}
}

// watched is a store that notes the order of its puts, and is down for one job's.
type watched struct {
	store.Store
	downFor string
	keys    []string
}

func (w *watched) Put(ctx context.Context, key string, src io.ReaderAt, size int64, sum [32]byte) error {
	if strings.HasPrefix(key, w.downFor) {
		return store.ErrUnavailable
	}
	w.keys = append(w.keys, key)
	return w.Store.Put(ctx, key, src, size, sum)
}

func TestBacklogsEvidenceGoesBeforeAnyBulk(t *testing.T) {
	s := newSite(t, config.Upload{})
	w := &watched{Store: s.Store, downFor: "no job"}
	s.Store = w
	s.seal(1, 0, time.Now(), "a", "parts/a", "cores/a.0")
	s.deliver(2, 0, time.Now(), "a", "parts/a", "cores/a.0")
	if len(w.keys) != 4 || !strings.Contains(w.keys[0], "/parts/") || !strings.Contains(w.keys[1], "/parts/") {
		t.Errorf("the order was %q", w.keys)
	}
}

func TestObjectThatTheStoreFailsOnHoldsUpNoOtherJob(t *testing.T) {
	s := newSite(t, config.Upload{})
	w := &watched{Store: s.Store, downFor: "lab/0/1/"}
	s.Store = w
	s.seal(1, 0, time.Now(), "a", "parts/a")
	s.seal(2, 0, time.Now(), "a", "parts/a", "cores/a.0")
	for range 100 {
		_ = s.Spool(t.Context(), s.spool) // job 1 always fails
	}
	if len(w.keys) != 2 {
		t.Errorf("the store got %q", w.keys)
	}
}

func TestEvidencePassesBulkThatIsBeingSent(t *testing.T) {
	s := newSite(t, config.Upload{})
	w := &watched{Store: s.Store, downFor: "no job"}
	s.Store = w
	s.seal(1, 0, time.Now(), "a", "parts/a", "cores/a.0", "parts/late")
	boxes, _ := s.spool.Outboxes()
	sending, err := boxes[0].LockSending(spool.BulkLane, false)
	if err != nil {
		t.Fatal(err)
	}
	defer sending.Close()
	if err := errors.Join(boxes[0].SealMarker("lab/0/1/left-out/not-sealed/a"), s.SpoolEvidence(t.Context(), s.spool)); err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(w.keys, []string{"lab/0/1/parts/a.zip", "lab/0/1/parts/late.zip"}) {
		t.Errorf("the store got %q", w.keys)
	}
}

func TestBulkPassesNoEvidence(t *testing.T) {
	s := newSite(t, config.Upload{})
	s.seal(1, 0, time.Now(), "a", "parts/a", "cores/a.0")
	boxes, _ := s.spool.Outboxes()
	sending, err := boxes[0].LockSending(spool.EvidenceLane, false)
	if err != nil {
		t.Fatal(err)
	}
	defer sending.Close()
	s.Wait = false
	if err := s.Spool(t.Context(), s.spool); err != nil || s.Objects > 0 {
		t.Errorf("sent %d objects (%v)", s.Objects, err)
	}
}
