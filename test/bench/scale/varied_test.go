package scale_test

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/madeup"
)

// BenchmarkVariedJob shows a crash and a deadlock of a million ranks that differ as those of a recorded job do.
func BenchmarkVariedJob(b *testing.B) {
	crash := madeup.Job{Rank: func(n int) madeup.Rank {
		if n == 54321 {
			return madeup.Rank{Stack: "pack:118 main:9", Status: 11}
		}
		r, scattered := madeup.Victim, uint32(n)*2654435761>>16
		r.Stack = fmt.Sprintf("%s ucp_progress ucp_wait MPI_Waitall exchange:%d step:60 main:9 __libc_start_main _start",
			[]string{"poll", "sched_yield", "memcpy"}[scattered%3], 141+scattered/3%2)
		return r
	}}
	deadlock := madeup.Job{Output: madeup.TimeLimit, Rank: func(n int) madeup.Rank {
		call, odd := map[int]string{5: "Recv <77", 77: "Recv <5"}[n]
		if !odd {
			call = "Allreduce ="
		}
		r := madeup.In(call)
		r.Still = 30 * time.Second
		return r
	}}
	b.Run("crash", func(b *testing.B) { showVaried(b, crash, "rank 54321 on n0543 died") })
	b.Run("deadlock", func(b *testing.B) { showVaried(b, deadlock, "ranks 5 and 77 waited for each other") })
}

func showVaried(b *testing.B, job madeup.Job, want string) {
	job.ID, job.Nodes, job.PerNode = 7, 10000, 100
	j := &largeJob{Job: job, b: b, lab: lab.Use(b)}
	j.dir = j.lab.Dir(lab.User1)
	f, err := os.Create(j.file())
	j.must(err)
	defer func() { j.must(os.Remove(j.file())) }()
	w := archive.NewWriter(f)
	for node := range j.Nodes {
		p := j.VariedPart(node)
		p.Secrets = new(archive.Secrets)
		j.must(w.WritePart(p))
	}
	j.must(w.Close())
	j.must(f.Close())
	seconds, mib := j.run(want, "show", "job.zip")
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(seconds, "s")
	b.ReportMetric(mib, "MiB")
}
