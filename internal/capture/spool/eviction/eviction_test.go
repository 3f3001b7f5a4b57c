//go:build linux

package eviction

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/base/metrics"
	"github.com/jobcrash/jobcrash/internal/capture/spool"
)

const kib = 1 << 10

func newEvictor(t *testing.T, size config.Size) *Evictor {
	return &Evictor{
		Spool: spool.At(t.TempDir() + "/spool"), Log: slog.New(slog.DiscardHandler), Counters: new(metrics.Counters),
		Limits: config.Retention{
			SpoolSize: size, SpoolMemoryPercent: 100,
			SpoolBulkAge: config.Duration(10 * time.Hour), SpoolEvidenceAge: config.Duration(20 * time.Hour),
		},
	}
}

// fill seals 10 KiB of evidence and 100 KiB of bulk, and returns the filler's lock.
func fill(t *testing.T, e *Evictor, job uint32, age time.Duration) *os.File {
	box, lock, err := e.Spool.Claim(job, time.Now().Add(-age))
	if err != nil {
		t.Fatal(err)
	}
	for i, item := range []string{"parts/p", "cores/p.0"} {
		if err := box.Seal(func(w io.Writer) (spool.Object, error) {
			_, err := w.Write(make([]byte, (10+90*i)*kib))
			return spool.Object{Key: fmt.Sprintf("lab/0/%d/%s.zip", job, item), Part: "p"}, err
		}); err != nil {
			t.Fatal(err)
		}
	}
	return lock
}

func holds(t *testing.T, e *Evictor, want ...string) {
	t.Helper()
	var keys []string
	for _, box := range e.oldestFirst() {
		objects, err := box.Sealed()
		if err != nil {
			t.Fatal(err)
		}
		for _, o := range objects {
			keys = append(keys, o.Key[len("lab/0/"):])
		}
	}
	if !slices.Equal(keys, want) {
		t.Errorf("the spool holds %q, want %q", keys, want)
	}
}

func TestAgeEvictsBulkAndThenEvidence(t *testing.T) {
	e := newEvictor(t, 1<<30)
	for job, hours := range []int{25, 15, 5} {
		fill(t, e, uint32(job), time.Duration(hours)*time.Hour).Close()
	}
	e.Trim()
	holds(t, e, "1/parts/p.zip", "1/left-out/retention.spool_bulk_age/p", "2/parts/p.zip", "2/cores/p.0.zip")
}

func TestSizeEvictsAllBulkBeforeAnyEvidence(t *testing.T) {
	e := newEvictor(t, 240*kib)
	fill(t, e, 9, 2*time.Hour).Close()
	fill(t, e, 10, time.Hour).Close()
	if err := e.Take(50*kib, spool.ForBulk); err != nil {
		t.Fatal(err)
	}
	const marker = "/left-out/retention.spool_size/p"
	holds(t, e, "9/parts/p.zip", "9"+marker, "10/parts/p.zip", "10/cores/p.0.zip")

	if limit, ok := errors.AsType[*spool.LimitError](e.Take(220*kib, spool.ForBulk)); !ok || limit.Setting != "retention.spool_size" {
		t.Errorf("bulk that fits only in place of evidence: %v", limit)
	}
	holds(t, e, "9/parts/p.zip", "9"+marker, "10/parts/p.zip", "10"+marker)

	if err := e.Take(225*kib, spool.ForEvidence); err != nil {
		t.Fatal(err)
	}
	holds(t, e, "10/parts/p.zip", "10"+marker)
}

func TestAnOutboxThatIsBeingFilledStays(t *testing.T) {
	e := newEvictor(t, kib)
	defer fill(t, e, 1, 100*time.Hour).Close()
	e.Trim()
	holds(t, e, "1/parts/p.zip", "1/cores/p.0.zip")
}
