package gateway_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/storage/jobdata"
	"github.com/jobcrash/jobcrash/test/lab"
)

const crowd = 100

func TestHundredFetchesAtOnce(t *testing.T) {
	t.Logf("the gateway's peak: %.0f MiB", fetchAtOnce(t, 1<<20))
}

// BenchmarkHundredFetches shows whether the gateway's memory grows with what it sends.
func BenchmarkHundredFetches(b *testing.B) {
	for _, size := range []int{1, 8, 32} {
		b.Run(fmt.Sprint(size, "MiB"), func(b *testing.B) {
			var peak float64
			for b.Loop() {
				peak = max(peak, fetchAtOnce(b, size<<20))
			}
			b.ReportMetric(peak, "peak-MiB")
		})
	}
}

// fetchAtOnce returns the gateway's peak resident memory in MiB.
func fetchAtOnce(t testing.TB, size int) float64 {
	l := lab.Use(t)
	s := newSite(t, l, ownStore(l), "")
	users, core := []lab.User{lab.User1, lab.User2}, noise(size)
	for _, u := range users {
		putJob(t, s.store, u, 7, core)
	}
	// The gateway is held until all have connected, or the first would end before the last began.
	must(t, s.serve.Process.Signal(syscall.SIGSTOP))
	var fetches errgroup.Group
	for i := range crowd {
		u := users[i%len(users)]
		path := l.Dir(u) + "/job.zip"
		fetches.Go(func() error {
			if out, err := l.Cluster.Exec(s.command(u, "fetch", "7", "-o", path)); err != nil || out.Status != 0 {
				return fmt.Errorf("fetch: %+v, %w", out, err)
			}
			return errors.Join(check(path, u, core), os.Remove(path))
		})
	}
	l.Await("all to connect", func() bool {
		return strings.Count(l.Run(lab.Root, "", "ss", "-Htn", "dst", strings.TrimPrefix(s.url, "https://")).Stdout, "\n") >= crowd
	})
	must(t, s.serve.Process.Signal(syscall.SIGCONT))
	must(t, fetches.Wait())

	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.serve.Process.Pid))
	must(t, err)
	wantText(t, string(status), "Name:\tjobcrash")
	peak, err := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64)
	must(t, err)
	return peak / 1024
}

func check(path string, u lab.User, want []byte) error {
	job, err := jobdata.OpenFile(path)
	if err != nil {
		return err
	}
	defer job.Close()
	core, err := archive.OpenCore(job, archive.CoreItem(job.Parts[0].ID, 0))
	if err != nil {
		return err
	}
	got, err := io.ReadAll(io.NewSectionReader(core, 0, core.Size()))
	if owner := job.Parts[0].Job.User; err == nil && (owner != u.Name || !bytes.Equal(got, want)) {
		err = fmt.Errorf("%s fetched a job of %s with a core of %d bytes", u.Name, owner, len(got))
	}
	return err
}
