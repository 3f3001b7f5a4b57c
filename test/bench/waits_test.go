package bench_test

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/analysis/waitgraph"
	"github.com/jobcrash/jobcrash/test/madeup"
)

// BenchmarkWaitGraph builds and judges the graph of 100,000 ranks, in the shapes that would have most edges or the longest paths.
func BenchmarkWaitGraph(b *testing.B) {
	const nodes, perNode, size = 1000, 100, 100_000
	for _, c := range []struct {
		name string
		call func(n int) string
	}{
		{"pair", func(n int) string {
			if n == 1 || n == 3 {
				return fmt.Sprintf("Recv <%d#17", 4-n)
			}
			return "Allreduce ="
		}},
		{"ring", func(n int) string { return fmt.Sprintf("Recv <%d#1", (n+1)%size) }},
		{"wildcards", func(int) string { return "Recv <*#1" }},
		{"two-collectives", func(n int) string { return []string{"Barrier =", "Allreduce ="}[n%2] }},
		{"all-roots", func(n int) string { return fmt.Sprintf("Bcast =%d", n) }},
		{"halo", func(n int) string {
			call := "Waitall"
			for _, step := range []int{1, 50, 2500} {
				call += fmt.Sprintf(" <%d#1 <%d#1", (n+step)%size, (n+size-step)%size)
			}
			return call
		}},
	} {
		b.Run(c.name, func(b *testing.B) {
			job := madeup.Job{ID: 7, Nodes: nodes, PerNode: perNode, Rank: func(n int) madeup.Rank { return madeup.In(c.call(n)) }}
			parts := make([]*archive.Part, nodes)
			for node := range parts {
				parts[node] = job.Part(node)
			}
			l := launch.NewJob(parts).Launches[0]
			b.ReportAllocs()
			before := ownCPUTime(b)
			for b.Loop() {
				if !waitgraph.New(l, nil, false).Deadlock {
					b.Fatal("it is not found to be a deadlock")
				}
			}
			b.ReportMetric((ownCPUTime(b)-before).Seconds()/float64(b.N), "cpu-s/op")
		})
	}
}

func ownCPUTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
