package scale_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/storage/store"
	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/madeup"
)

// BenchmarkLargeJob fetches and shows a made-up job of 100 ranks a node, each
// with two threads, a hundred variables and 2 KiB of stack that does not compress.
func BenchmarkLargeJob(b *testing.B) {
	for _, nodes := range []int{1000, 10000} {
		b.Run(fmt.Sprint(100*nodes, "ranks"), func(b *testing.B) {
			l := lab.Use(b)
			job := madeup.Job{ID: uint32(nodes), Nodes: nodes, PerNode: 100, Rank: madeup.Except(map[int]madeup.Rank{
				54321: {Stack: "pack:118 main:9", Status: 11},
			})}
			evidence := put(b, job)
			for b.Loop() {
				dir := l.Dir(lab.User1)
				measure(b, l, dir, "fetch", "--no-cores", fmt.Sprint(job.ID), "-o", "job.zip")
				if shown := measure(b, l, dir, "show", "job.zip"); !strings.Contains(shown, "rank 54321 on n0543 died of SIGSEGV") {
					b.Fatal(shown)
				}
				if err := os.Remove(dir + "/job.zip"); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(evidence)/float64(nodes)/1024, "KiB/part")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// put returns the bytes of evidence.
func put(b *testing.B, job madeup.Job) int64 {
	cfg, err := config.Load(lab.ConfigFile)
	if err != nil {
		b.Fatal(err)
	}
	s, err := store.Open(cfg)
	if err != nil {
		b.Fatal(err)
	}
	var evidence atomic.Int64
	var group errgroup.Group
	group.SetLimit(4)
	for node := range job.Nodes {
		group.Go(func() error {
			p, random := job.Part(node), rand.NewChaCha8([32]byte{byte(node)})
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
			size, err := job.PutPart(b.Context(), s, p)
			if evidence.Add(int64(size)); err == nil {
				_, err = job.Put(b.Context(), s, p.Memory, func(w *archive.Writer) error { return w.WriteCore(p.Memory, &images) })
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		b.Fatal(err)
	}
	return evidence.Load()
}
