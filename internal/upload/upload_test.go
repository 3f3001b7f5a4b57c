package upload

import (
	"crypto/sha256"
	"errors"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jobcrash/jobcrash/internal/config"
	"github.com/jobcrash/jobcrash/internal/spool"
)

func TestNodesShareFilesAndTheJobsLimit(t *testing.T) {
	cfg := &config.Config{Spool: t.TempDir() + "/spool", Store: "file://" + t.TempDir(), Upload: config.Upload{JobLimit: 15}}
	u, err := New(cfg, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	const content = "ten bytes."
	sum := sha256.Sum256([]byte(content))
	for _, node := range []string{"a", "b", "c"} {
		box, lock, err := spool.At(cfg.Spool).Claim(7, node)
		if err != nil {
			t.Fatal(err)
		}
		for _, item := range []string{"cores/" + node + ".0", "files/same"} {
			err = errors.Join(err, box.Seal(func(w io.Writer) (spool.Object, error) {
				n, err := io.WriteString(w, content)
				return spool.Object{Key: "lab/0/7/" + item + ".zip", Size: int64(n), SHA256: sum[:]}, err
			}))
		}
		if err := errors.Join(err, lock.Close(), u.Spool(t.Context(), spool.At(cfg.Spool))); err != nil {
			t.Fatal(err)
		}
	}
	objects, err := u.Store.List(t.Context(), "lab/")
	var keys []string
	for _, o := range objects {
		keys = append(keys, strings.TrimPrefix(o.Key, "lab/0/7/"))
	}
	if want := []string{"cores/a.0.zip", "cores/b.0.zip", "files/same.zip", "over-limit/c"}; !slices.Equal(keys, want) || u.Objects != 3 {
		t.Errorf("sent %d objects, and the store holds %q (%v)", u.Objects, keys, err)
	}
	if left, _ := os.ReadDir(cfg.Spool); len(left) > 0 {
		t.Errorf("the spool holds %v", left)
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
