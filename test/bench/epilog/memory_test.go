// Package epilog_test measures the capture of a large core on the lab's cluster.
package epilog_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/probe"
)

func TestMain(m *testing.M) { lab.Main(m, lab.Options{}) }

// BenchmarkEpilogMemory captures and uploads a 2 GiB core, and reports the sum of
// the peak resident sizes of the hook, the collector and the worker.
func BenchmarkEpilogMemory(b *testing.B) {
	l := lab.Use(b)
	program := l.Compile(lab.Program{Source: "testdata/big.c", Flags: []string{"-O2"}})
	for b.Loop() {
		job := l.Submit(lab.User1, l.Dir(lab.User1), program+" 2048")
		peaks := map[string]int{}
		for len(peaks) == 0 || len(probe.Leftovers(l, job.ID)) > 0 {
			notePeaks(peaks)
			time.Sleep(10 * time.Millisecond)
		}
		if r := probe.Show(b, l, job); !r.Origin(b).Core {
			b.Fatalf("no core:\n%s", r.Text)
		}
		total := 0
		for _, kib := range peaks {
			total += kib
		}
		b.ReportMetric(float64(total)/1024, "peak-MiB")
	}
}

// notePeaks sees only the lab's processes, which have a pid namespace of their own.
func notePeaks(peaks map[string]int) {
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range processes {
		if args, _ := os.ReadFile(dir + "/cmdline"); !bytes.Contains(args, []byte("jobcrash\x00epilog")) {
			continue
		}
		status, _ := os.ReadFile(dir + "/status")
		_, peak, _ := bytes.Cut(status, []byte("VmHWM:"))
		var kib int
		if _, err := fmt.Sscan(string(peak), &kib); err == nil {
			peaks[dir] = kib
		}
	}
}
