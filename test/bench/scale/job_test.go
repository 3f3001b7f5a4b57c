package scale_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zip"
	"golang.org/x/sync/errgroup"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/storage/store"
	rows "github.com/jobcrash/jobcrash/test/bench/measure"
	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/madeup"
)

// BenchmarkTargetLargeJob fetches and shows a made-up job of 100 ranks a node, each with two threads,
// a hundred variables and 2 KiB of stack that does not compress. The baseline of a time is the work
// that the format leaves no way round. That of a peak is the same command on a tenth of the ranks.
func BenchmarkTargetLargeJob(b *testing.B) {
	small, large := newLargeJob(b, 1000), newLargeJob(b, 10000)
	for _, verb := range []struct {
		name, baseline string
		seconds        float64
		rounds         int
		run            func(*largeJob) (seconds, mib float64)
		least          func() error
	}{
		{"fetch --no-cores", "downloading its objects", 15, 3, (*largeJob).fetch, large.download},
		{"show", "inflating and hashing its parts", 2, 5, (*largeJob).show, large.inflate},
	} {
		var times, peaks, growth rows.Pairs
		for range verb.rounds {
			times.Add(func(on bool) float64 {
				if began := time.Now(); !on {
					large.must(verb.least())
					return time.Since(began).Seconds()
				}
				smallSeconds, smallMiB := verb.run(small)
				seconds, mib := verb.run(large)
				peaks.With, peaks.Without = append(peaks.With, mib), append(peaks.Without, smallMiB)
				growth.With, growth.Without = append(growth.With, seconds), append(growth.Without, smallSeconds)
				return seconds
			})
		}
		work := verb.name + " of 1,000,000 ranks"
		times.Level(b, rows.Row{Work: work, Baseline: verb.baseline, Unit: "s", Target: verb.seconds})
		peaks.Level(b, rows.Row{Work: work + ", peak memory", Baseline: "of 100,000 ranks", Unit: "MiB", Target: 512})
		b.Run(strings.Fields(verb.name)[0]+"-growth", func(b *testing.B) { growth.Ratio(b, rows.Row{Unit: "s"}) })
	}
}

// largeJob is in the lab's store. fetch leaves it as a file in dir.
type largeJob struct {
	madeup.Job
	b     *testing.B
	lab   *lab.T
	store store.Store
	dir   string
}

func newLargeJob(b *testing.B, nodes int) *largeJob {
	j := &largeJob{b: b, lab: lab.Use(b)}
	j.Job = madeup.Job{ID: uint32(nodes), Nodes: nodes, PerNode: 100, Rank: madeup.Except(map[int]madeup.Rank{
		54321: {Stack: "pack:118 main:9", Status: 11},
	})}
	cfg, err := config.Load(lab.ConfigFile)
	j.must(err)
	j.store, err = store.Open(cfg)
	j.must(err)
	j.dir = j.lab.Dir(lab.User1)
	b.Cleanup(func() { j.must(os.RemoveAll(j.file())) })
	j.must(each(nodes, 4, j.put))
	return j
}

func (j *largeJob) must(err error) {
	j.b.Helper()
	if err != nil {
		j.b.Fatal(err)
	}
}

func (j *largeJob) file() string { return j.dir + "/job.zip" }

func each(n, atOnce int, f func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i := range n {
		group.Go(func() error { return f(i) })
	}
	return group.Wait()
}

func (j *largeJob) put(node int) error {
	p, random := j.Part(node), rand.NewChaCha8([32]byte{byte(node)})
	p.Memory, p.Secrets = archive.MemoryItem(p.ID), new(archive.Secrets)
	var images bytes.Buffer
	for i := range p.Processes {
		stack := make([]byte, 2<<10)
		_, _ = random.Read(stack)
		record, err := archive.EncodeImage(&archive.Image{Segments: []archive.Segment{{Data: stack}}})
		if err != nil {
			return err
		}
		images.Write(record)
		p.Processes[i].Snapshots[0].Image = i + 1
	}
	_, err := j.Put(j.b.Context(), j.store, p.Memory, func(w *archive.Writer) error { return w.WriteCore(p.Memory, &images) })
	if err == nil && node == 0 { // one marker is enough
		_, err = j.PutPart(j.b.Context(), j.store, p)
	} else if err == nil {
		_, err = j.Put(j.b.Context(), j.store, archive.PartItem(p.ID), func(w *archive.Writer) error { return w.WritePart(p) })
	}
	return err
}

// run has GNU time measure memory, since a child of this process would inherit its peak.
func (j *largeJob) run(want string, args ...string) (seconds, mib float64) {
	began := time.Now()
	out := j.lab.Run(lab.User1, j.dir, append([]string{"time", "--format=%M", "jobcrash"}, args...)...)
	seconds = time.Since(began).Seconds()
	var kib float64
	if _, err := fmt.Sscan(out.Stderr, &kib); err != nil || out.Status != 0 || !strings.Contains(out.Stdout, want) {
		j.b.Fatalf("%q: %.2000s%.2000s", args, out.Stdout, out.Stderr)
	}
	return seconds, kib / 1024
}

func (j *largeJob) fetch() (seconds, mib float64) {
	j.must(os.RemoveAll(j.file()))
	return j.run("job.zip", "fetch", "--no-cores", fmt.Sprint(j.ID), "-o", "job.zip")
}

func (j *largeJob) show() (seconds, mib float64) {
	return j.run("rank 54321 on n0543 died of SIGSEGV", "show", "job.zip")
}

// download lists the job's objects and reads each once, but neither checks nor keeps them.
func (j *largeJob) download() error {
	objects, err := j.store.List(j.b.Context(), j.Folder().Prefix())
	return errors.Join(err, each(len(objects), 8, func(i int) error {
		body, err := j.store.Get(j.b.Context(), objects[i].Key, 0, objects[i].Size)
		if err != nil {
			return err
		}
		defer body.Close()
		_, err = io.Copy(io.Discard, body)
		return err
	}))
}

// inflate reads the parts of the fetched file on every CPU, but does not decode them.
func (j *largeJob) inflate() error {
	z, err := zip.OpenReader(j.file())
	if err != nil {
		return err
	}
	defer z.Close()
	return each(len(z.File), runtime.GOMAXPROCS(0), func(i int) error {
		if !strings.HasPrefix(z.File[i].Name, "parts/") {
			return nil
		}
		record, err := z.File[i].Open()
		if err != nil {
			return err
		}
		defer record.Close()
		_, err = io.Copy(sha256.New(), record)
		return err
	})
}
