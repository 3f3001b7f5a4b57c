//go:build linux

package prune

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/lifecycle"

	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/storage/store"
	"github.com/jobcrash/jobcrash/internal/storage/storekey"
	"github.com/jobcrash/jobcrash/test/s3server"
)

const (
	day      = 24 * time.Hour
	complete = "lab/calendar/complete"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type fixture struct {
	*store.Whole
	t   *testing.T
	dir string // of a file:// store
}

func open(t *testing.T, cfg *config.Config) fixture {
	s, err := store.OpenWhole(cfg)
	must(t, err)
	dir, _ := strings.CutPrefix(cfg.Store, "file://")
	return fixture{s, t, dir}
}

func inFolder(t *testing.T) fixture { return open(t, &config.Config{Store: "file://" + t.TempDir()}) }

// put stores objects of one size. Only a file:// store can give them an age.
func (f fixture) put(age time.Duration, size int, keys ...string) []string {
	data := make([]byte, size)
	for _, key := range keys {
		must(f.t, f.Put(f.t.Context(), key, bytes.NewReader(data), int64(size), sha256.Sum256(data)))
		if age > 0 {
			must(f.t, os.Chtimes(filepath.Join(f.dir, key), time.Time{}, time.Now().Add(-age)))
		}
	}
	return keys
}

// attempt stores 3,000 bytes, and markers, as a node does.
func (f fixture) attempt(age time.Duration, uid, id uint32) []string {
	end := time.Now().Add(-age).Unix()
	job, part := fmt.Sprintf("lab/%d/%d/", uid, id), fmt.Sprintf("n1.%d.%d.a", end-60, end)
	return append(f.put(age, 1000, job+"parts/"+part+".zip", job+"cores/"+part+".0.zip", job+"memory/"+part+".zip"),
		f.put(age, 0, storekey.Job{Cluster: "lab", UID: uid, ID: id}.LeftOutKey(storekey.JobLimit, part), fmt.Sprintf("lab/index/%d/%[1]d.%d.%[1]d", id, uid))...)
}

func (f fixture) prune(p Pruner, want ...string) {
	f.t.Helper()
	var out strings.Builder
	if p.Now.IsZero() {
		p.Now = time.Now()
	}
	p.Store, p.Out, p.Log = f.Whole, &out, slog.New(slog.DiscardHandler)
	must(f.t, p.Run(f.t.Context()))
	for _, text := range want {
		if !strings.Contains(out.String(), text) {
			f.t.Errorf("the output lacks %q:\n%s", text, &out)
		}
	}
}

// holds checks that the store has only these keys, and the entries of the parts among them.
func (f fixture) holds(groups ...[]string) {
	f.t.Helper()
	objects, err := f.List(f.t.Context(), "")
	must(f.t, err)
	var got []string
	for _, o := range objects {
		if o.Key != complete {
			got = append(got, o.Key)
		}
	}
	want := slices.Concat(groups...)
	for _, key := range want {
		if entry, ok := storekey.EntryOf(key); ok {
			want = append(want, entry.Key())
		}
	}
	if diff := cmp.Diff(slices.Compact(slices.Sorted(slices.Values(want))), got); diff != "" {
		f.t.Errorf("the store (-want +got):\n%s", diff)
	}
}

func TestByAge(t *testing.T) {
	f := inFolder(t)
	old, sameID, recent := f.attempt(40*day, 1000, 7), f.attempt(20*day, 1001, 7), f.attempt(day, 1000, 70)
	// A core that came late keeps its whole job.
	late := append(f.attempt(40*day, 1000, 8), f.put(day, 1, "lab/1000/8/files/ab.zip")...)
	f.prune(Pruner{}, "jobs: 0")
	f.prune(Pruner{Age: config.Duration(30 * day), DryRun: true}, "would delete job 7 of uid 1000 on lab", "jobs: 1,")
	f.prune(Pruner{Age: config.Duration(30 * day), Cluster: "other"}, "jobs: 0")
	f.holds(old, sameID, recent, late)
	f.prune(Pruner{Age: config.Duration(30 * day), Cluster: "lab"}, "deleted job 7 of uid 1000 on lab", "jobs: 1,")
	f.holds(sameID, recent, late)
	if kept, err := store.HasCalendar(t.Context(), f, "lab"); !kept {
		t.Errorf("the calendar of the jobs that are left is not complete: %v", err)
	}

	f.prune(Pruner{Age: config.Duration(time.Hour)}, "jobs: 3,")
	if left, err := os.ReadDir(f.dir); err != nil || len(left) > 0 {
		t.Errorf("an empty store has %v, %v", left, err)
	}
}

func TestLooksAndClaims(t *testing.T) {
	f := inFolder(t)
	f.put(2*day, 9, "lab/looks/1000.7/running.n1.7", "lab/looks/1000.7/judge.done")
	job := append(f.attempt(2*day, 1000, 7), f.put(2*day, 0, "lab/1000/7/told/stuck.1.n1.7")...)
	kept := append(f.put(time.Hour, 9, "lab/looks/1000.8/running.n1.8"), f.put(2*day, 9, "backups/looks/summer/beach.jpg")...)
	f.prune(Pruner{}, "stale markers: 2")
	f.holds(job, kept)
	f.prune(Pruner{Age: config.Duration(day)}, "jobs: 1,")
	f.holds(kept)
}

func TestBySizeOldestFirst(t *testing.T) {
	f := inFolder(t)
	oldest, middle, newest := f.attempt(3*day, 1001, 9), f.attempt(2*day, 1000, 1), f.attempt(day, 1002, 5)
	f.prune(Pruner{Size: 9000}, "jobs: 0")
	f.holds(oldest, middle, newest)
	f.prune(Pruner{Size: 8999}, "jobs: 1,")
	f.holds(middle, newest)
	f.prune(Pruner{Size: 3000, Age: config.Duration(30 * day)}, "jobs: 1,")
	f.holds(newest)
}

func TestReusedIDLosesOnlyItsOldAttempt(t *testing.T) {
	f := inFolder(t)
	f.attempt(40*day, 1000, 7)
	f.put(40*day, 0, "lab/index/5/5_2.1000.7")
	shared := f.put(40*day, 1, "lab/1000/7/files/ab.zip")
	recent := append(f.attempt(day, 1000, 7), f.put(day, 0, "lab/index/6/6_1.1000.7")...)
	f.prune(Pruner{Age: config.Duration(30 * day)}, "1 of 2 attempts of job 7")
	f.holds(shared, recent)
}

func TestLeftovers(t *testing.T) {
	f := inFolder(t)
	f.put(40*day, 1, "lab/1000/3/cores/n1.1.2.a.0.zip") // of a run that was cut short
	f.put(2*day, 0, "lab/index/4/4.1000.4")
	job := storekey.Job{Cluster: "lab", UID: 1000}
	f.put(36*day, 0, job.DayQuota(time.Now().Add(-36*day))+"3", job.ArrayQuota(2)+"3")
	kept := append(f.put(34*day, 0, "lab/quota/1000/array.2/4"), f.put(time.Hour, 0, "lab/index/5/5.1000.5")...)
	foreign := f.put(400*day, 9000, "backups/2026/12/db.tar", "backups/2026/12/daily/db.tar", "backups/quota/report", "notes")
	f.prune(Pruner{Age: config.Duration(30 * day), Size: 100}, "jobs: 1,", "stale markers: 3")
	f.holds(kept, foreign)
}

func TestCalendarIsCheckedAgainstTheParts(t *testing.T) {
	f := inFolder(t)
	wantComplete := func(want bool) {
		t.Helper()
		if got, err := store.HasCalendar(t.Context(), f, "lab"); err != nil || got != want {
			t.Errorf("the calendar is complete: %v, %v", got, err)
		}
	}
	job := f.attempt(3*day, 1000, 7)
	f.put(2*day, 0, "lab/calendar/0/60.1000.3")
	awaitsItsPart := f.put(time.Hour, 0, "lab/calendar/0/60.1000.4")
	foreign := f.put(400*day, 0, "lab/calendar/2026/1.2.3", "backups/calendar/complete")
	f.prune(Pruner{}, "jobs: 0,", "stale markers: 1")
	f.holds(job, awaitsItsPart, foreign)
	wantComplete(true)

	entry, _ := storekey.EntryOf(job[0])
	must(t, f.Delete(t.Context(), entry.Key()))
	f.prune(Pruner{DryRun: true}, "would delete "+complete)
	wantComplete(true)
	f.prune(Pruner{}, "deleted "+complete)
	wantComplete(false)
	f.prune(Pruner{}, "jobcrash reindex")
}

func TestAbandonedFiles(t *testing.T) {
	f := inFolder(t)
	job := f.attempt(3*day, 1000, 7)
	for name, age := range map[string]time.Duration{"~OLD": 2 * day, "~NEW": time.Hour} {
		path := f.dir + "/lab/1000/7/cores/" + name
		must(t, os.WriteFile(path, nil, 0o600))
		must(t, os.Chtimes(path, time.Time{}, time.Now().Add(-age)))
	}
	f.prune(Pruner{Cluster: "other"}, "abandoned uploads: 0")
	f.prune(Pruner{DryRun: true}, "abandoned uploads: 1")
	f.prune(Pruner{}, "deleted the upload lab/1000/7/cores/~OLD")
	if left, _ := fs.Glob(os.DirFS(f.dir), "lab/1000/7/cores/~*"); !slices.Equal(left, []string{"lab/1000/7/cores/~NEW"}) {
		t.Errorf("left %q", left)
	}
	f.holds(job)
}

func TestS3UnderThePolicy(t *testing.T) {
	server, err := s3server.Start(t.TempDir())
	must(t, err)
	t.Cleanup(server.Stop)
	client, err := server.Client()
	must(t, err)
	roles, err := server.ApplyPolicies(t.Context(), "../../../contrib/policies", "jobs")
	must(t, err)
	cfg := config.Default()
	cfg.Store, cfg.S3.Endpoint, cfg.S3.CredentialsFile = "s3://"+server.Bucket+"/jobs", server.Endpoint, roles.Node
	node := open(t, cfg)
	cfg.S3.CredentialsFile = roles.Prune
	f := open(t, cfg)

	job, quota := node.attempt(0, 1000, 7), node.put(0, 0, "lab/quota/1000/array.7/7")
	foreign := []string{"elsewhere/lab/1000/8/cores/a.zip", "jobs/backups/2026/12/db.tar"}
	for _, key := range append(foreign, "jobs/lab/1000/8/cores/a.zip") {
		_, err := client.NewMultipartUpload(t.Context(), server.Bucket, key, minio.PutObjectOptions{})
		must(t, err)
	}
	month := config.Duration(30 * day)
	f.prune(Pruner{Age: month}, "jobs: 0, abandoned uploads: 0, stale markers: 0")
	f.prune(Pruner{Age: month, Now: time.Now().Add(36 * day), DryRun: true}, "jobs: 1, abandoned uploads: 1, stale markers: 1")
	f.holds(job, quota)

	p := Pruner{Store: node.Whole, Size: 1, Now: time.Now(), Out: new(strings.Builder), Log: slog.New(slog.DiscardHandler)}
	if err := p.Run(t.Context()); err == nil || !strings.Contains(err.Error(), "policy") {
		t.Errorf("with a node's keys: %v", err)
	}
	f.prune(Pruner{Age: month, Now: time.Now().Add(31 * day)}, "jobs: 1, abandoned uploads: 1, stale markers: 0")
	f.holds(quota)
	f.prune(Pruner{Now: time.Now().Add(36 * day)}, "abandoned uploads: 0, stale markers: 1")
	f.holds()
	for _, key := range foreign {
		if left, err := client.ListMultipartUploads(t.Context(), server.Bucket, key, "", "", "", 10); err != nil || len(left.Uploads) != 1 {
			t.Errorf("another program's upload %s: %v, %v", key, left.Uploads, err)
		}
	}
}

func TestALockedBucketIsSaidToKeepVersions(t *testing.T) {
	server, err := s3server.Start(t.TempDir())
	must(t, err)
	defer server.Stop()
	must(t, server.Lock(t.Context()))
	cfg := config.Default()
	cfg.Store, cfg.S3.Endpoint, cfg.S3.CredentialsFile = "s3://"+server.Bucket+"/jobs", server.Endpoint, server.CredentialsFile
	f := open(t, cfg)
	f.attempt(0, 1000, 7)
	f.put(0, 10, "lab/looks/1000.7/running.n1.7")
	f.prune(Pruner{Age: config.Duration(day), Now: time.Now().Add(2 * day)}, "jobs: 1,", "stale markers: 1", "policies/lifecycle.json")
	f.holds()

	if s3server.MinIO() { // versitygw has no lifecycle rules
		text, err := os.ReadFile("../../../contrib/policies/lifecycle.json")
		must(t, err)
		var rules lifecycle.Configuration
		must(t, json.Unmarshal(text, &rules))
		client, err := server.Client()
		must(t, err)
		must(t, client.SetBucketLifecycle(t.Context(), server.Bucket, &rules))
	}
}
