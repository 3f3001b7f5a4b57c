package bench_test

import (
	"bytes"
	"io"
	"syscall"
	"testing"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/secret"
	"github.com/jobcrash/jobcrash/test/coretest"
)

// BenchmarkSecrets compares the CPU time of scrubbing a slim core of Python with
// that of compressing it, which a node does next.
func BenchmarkSecrets(b *testing.B) {
	path := coretest.Crash(b, "env", "API_TOKEN=Zq81xW0pLk3mB7vTa9c4Hy6e", "/usr/bin/python3", "-c", "import json, os, ssl; os.abort()")
	slim, err := io.ReadAll(coretest.Open(b, path).Slim(1 << 30))
	if err != nil {
		b.Fatal(err)
	}
	var scrubbing, compressing time.Duration
	for b.Loop() {
		start := cpuTime(b)
		clean, err := secret.NewSet(nil).ScrubSlimCore(bytes.NewReader(slim), int64(len(slim)))
		if err != nil {
			b.Fatal(err)
		}
		scrubbed := cpuTime(b)
		if err := archive.NewPool(1).WriteCore(archive.NewWriter(io.Discard), archive.CoreItem("n1.1.2.a", 0), bytes.NewReader(clean)); err != nil {
			b.Fatal(err)
		}
		scrubbing, compressing = scrubbing+scrubbed-start, compressing+cpuTime(b)-scrubbed
	}
	b.ReportMetric(float64(len(slim))/1e6, "MB")
	b.ReportMetric(float64(len(slim)*b.N)/1e6/scrubbing.Seconds(), "MB/cpu-s")
	b.ReportMetric(float64(scrubbing)/float64(compressing), "x-compressing")
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
