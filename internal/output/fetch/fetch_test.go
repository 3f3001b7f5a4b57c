package fetch_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
	"github.com/jobcrash/jobcrash/internal/output/fetch"
	"github.com/jobcrash/jobcrash/internal/storage/catalog"
	"github.com/jobcrash/jobcrash/internal/storage/jobdata"
	"github.com/jobcrash/jobcrash/internal/storage/store"
	"github.com/jobcrash/jobcrash/internal/storage/storekey"
	"github.com/jobcrash/jobcrash/test/madeup"
	"github.com/jobcrash/jobcrash/test/s3server"
)

// watched is the real S3 server, behind a proxy that notes each request.
type watched struct {
	direct, proxied store.Store

	mu       sync.Mutex
	requests []string
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func watch(t *testing.T) *watched {
	server := must(s3server.Start(t.TempDir()))(t)
	t.Cleanup(server.Stop)
	w, forward := new(watched), httputil.NewSingleHostReverseProxy(must(url.Parse(server.Endpoint))(t))
	proxy := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		request := r.URL.Path + " " + r.Header.Get("Range")
		w.mu.Lock()
		w.requests = append(w.requests, request)
		w.mu.Unlock()
		forward.ServeHTTP(out, r)
	}))
	t.Cleanup(proxy.Close)
	open := func(endpoint string) store.Store {
		cfg := config.Default()
		cfg.Store, cfg.S3.Endpoint, cfg.S3.CredentialsFile = "s3://"+server.Bucket, endpoint, server.CredentialsFile
		return must(store.Open(cfg))(t)
	}
	w.direct, w.proxied = open(server.Endpoint), open(proxy.URL)
	return w
}

// take returns the requests since it was last called that contain text.
func (w *watched) take(text string) []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	defer func() { w.requests = nil }()
	return slices.DeleteFunc(w.requests, func(r string) bool { return !strings.Contains(r, text) })
}

func (w *watched) open(ctx context.Context, t *testing.T, id uint32) *jobdata.Job {
	t.Helper()
	job, _, err := (&catalog.Catalog{Store: w.proxied}).Open(ctx, slurm.JobName{Base: id}, 0)
	t.Cleanup(func() { must(job, err)(t).Close() })
	return must(job, err)(t)
}

func noise(seed byte, n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

// putCores stores job 1, whose ranks have these cores.
func (w *watched) putCores(t *testing.T, cores ...[]byte) *archive.Part {
	job := madeup.Job{ID: 1, Nodes: 1, PerNode: len(cores), Rank: madeup.Except(nil)}
	part, pool := job.Part(0), archive.NewPool(2)
	for i, core := range cores {
		item := archive.CoreItem(part.ID, i)
		part.Processes[i].Snapshots[0].Core = item
		must(job.Put(t.Context(), w.direct, item, func(w *archive.Writer) error { return pool.WriteCore(w, item, bytes.NewReader(core)) }))(t)
	}
	must(job.PutPart(t.Context(), w.direct, part))(t)
	return part
}

func wantCore(t *testing.T, path string, item archive.Item, want []byte) *jobdata.Job {
	t.Helper()
	job := must(jobdata.OpenFile(path))(t)
	t.Cleanup(func() { job.Close() })
	core := must(archive.OpenCore(job, item))(t)
	if got := must(io.ReadAll(io.NewSectionReader(core, 0, core.Size())))(t); !bytes.Equal(got, want) {
		t.Errorf("%s differs", item)
	}
	return job
}

// progress calls a function with the bytes moved so far.
type progress struct {
	sync.Mutex
	bytes int64
	moved func(int64)
}

func (*progress) ChangeMax64(int64) {}

func (p *progress) Add64(n int64) error {
	p.Lock()
	defer p.Unlock()
	if p.bytes += n; p.moved != nil {
		p.moved(p.bytes)
	}
	return nil
}

func TestFindingAJobCostsTheSameInAFullBucket(t *testing.T) {
	t.Parallel()
	w := watch(t)
	part := w.putCores(t, noise(1, 1<<20))
	requests, next := map[uint32]int{}, uint32(2)
	for _, jobs := range []uint32{10, 10000} {
		var group errgroup.Group
		for group.SetLimit(8); next <= jobs; next++ {
			job := madeup.Job{ID: next}.Folder()
			for _, key := range []string{job.Key(archive.PartItem(part.ID)), storekey.Marker{Name: slurm.JobName{Base: next}, Job: job}.Key()} {
				group.Go(func() error { return w.direct.Put(t.Context(), key, bytes.NewReader(nil), 0, sha256.Sum256(nil)) })
			}
		}
		must(0, group.Wait())(t)
		analysis.Judge(w.open(t.Context(), t, 1))
		made := w.take("")
		if requests[jobs] = len(made); slices.ContainsFunc(made, func(r string) bool { return strings.Contains(r, "/cores/") }) {
			t.Errorf("the verdict read bulk: %q", made)
		}
	}
	if requests[10] != requests[10000] || requests[10] == 0 {
		t.Errorf("requests by the number of jobs: %v", requests)
	}
}

func TestOneRankIsFetchedAlone(t *testing.T) {
	t.Parallel()
	w, table := watch(t), noise(9, 1<<20)
	cores := [][]byte{slices.Concat(table, noise(0, 8<<20)), noise(1, 8<<20), slices.Concat(noise(2, 1<<20), table)}
	part, path := w.putCores(t, cores...), filepath.Join(t.TempDir(), "job.zip")
	only := fetch.Options{Only: analysis.Choice{Ranks: analysis.RankSet{{2, 2}}}}
	must(0, fetch.Join(t.Context(), path, w.open(t.Context(), t, 1), only, new(progress)))(t)
	job := wantCore(t, path, archive.CoreItem(part.ID, 2), cores[2])
	if read, size := w.take(".1.zip"), must(os.Stat(path))(t).Size(); len(read) > 0 || size > 3<<20 {
		t.Errorf("it read %q and wrote %d bytes", read, size)
	}
	if reason := job.Absence(archive.CoreItem(part.ID, 0)); !strings.Contains(reason, "--rank") {
		t.Errorf("another rank's core is %q", reason)
	}
}

func TestSlimCoreThatCannotBeScrubbedIsLeftOut(t *testing.T) {
	t.Parallel()
	w, path := watch(t), filepath.Join(t.TempDir(), "job.zip")
	job := madeup.Job{ID: 1, Nodes: 1, PerNode: 2, Rank: madeup.Except(nil)}
	part, pool, core := job.Part(0), archive.NewPool(1), noise(1, 1<<20)
	lost, slim := archive.CoreItem(part.ID, 0), archive.CoreItem(part.ID, 1)
	part.Processes[0].Snapshots[0].Core = lost
	part.Processes[1].Snapshots[0].Core, part.Processes[1].Snapshots[0].Slim = slim, true
	must(0, pool.WriteCore(archive.NewWriter(io.Discard), lost, bytes.NewReader(core)))(t)
	must(job.Put(t.Context(), w.direct, slim, func(w *archive.Writer) error { return pool.WriteCore(w, slim, bytes.NewReader(core)) }))(t)
	must(job.PutPart(t.Context(), w.direct, part))(t)
	must(0, fetch.Join(t.Context(), path, w.open(t.Context(), t, 1), fetch.Options{}, new(progress)))(t)
	fetched := must(jobdata.OpenFile(path))(t)
	defer fetched.Close()
	if reason := fetched.Absence(slim); !strings.Contains(reason, "secrets") {
		t.Errorf("the slim core is %q", reason)
	}
}

func TestInterruptedFetchResumes(t *testing.T) {
	t.Parallel()
	w, core, dir := watch(t), noise(1, 150<<20), t.TempDir()
	part, path := w.putCores(t, core), filepath.Join(dir, "job.zip")

	ctx, interrupt := context.WithCancelCause(t.Context())
	stopped := errors.New("stopped")
	err := fetch.Join(ctx, path, w.open(ctx, t, 1), fetch.Options{}, &progress{moved: func(n int64) {
		if n >= 16<<20 {
			interrupt(stopped)
		}
	}})
	if _, statErr := os.Stat(path); !errors.Is(err, stopped) || statErr == nil {
		t.Fatalf("got %v, and the file: %v", err, statErr)
	}
	w.take("")
	must(0, fetch.Join(t.Context(), path, w.open(t.Context(), t, 1), fetch.Options{}, new(progress)))(t)
	if ranges := w.take("/cores/"); len(ranges) == 0 || len(ranges) > 150/16 {
		t.Errorf("of 10 ranges, it asked again for %q", ranges)
	}
	wantCore(t, path, archive.CoreItem(part.ID, 0), core)
	if left := must(os.ReadDir(dir))(t); len(left) != 1 {
		t.Errorf("it left %v", left)
	}
}
