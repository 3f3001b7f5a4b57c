// Package scale_test measures very large cores and jobs, on the lab's cluster and
// its S3 server.
package scale_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/probe"
)

func TestMain(m *testing.M) { lab.Main(m, lab.Options{RiskOverwrite: true}) }

// BenchmarkLargeCore takes an incompressible core to the store and back. The
// larger one makes a ZIP entry of over 4 GiB.
func BenchmarkLargeCore(b *testing.B) {
	for _, mib := range []int{420, 4200} {
		b.Run(strconv.Itoa(mib)+"MiB", func(b *testing.B) {
			l := lab.Use(b)
			program := l.Compile(lab.Program{Source: "../codec/testdata/rank.c", Flags: []string{"-O2", "-lm"}})
			for b.Loop() {
				dir := l.Dir(lab.User1)
				job := l.Submit(lab.User1, dir, fmt.Sprintf("ulimit -c unlimited; %s random 0 %d", program, mib))
				watchCapture(b, l, job)
				measure(b, l, dir, "fetch", job.ID, "-o", "job.zip")
				measure(b, l, dir, "extract", "job.zip", "out")
				if out := l.Run(lab.User1, dir, "sh", "-c", "cmp core* out/cores/*.core && rm -r core* out job.zip"); out.Status != 0 {
					b.Fatalf("the core came back changed: %+v", out)
				}
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

// watchCapture reports the sum of the peak resident sizes of the hook, the
// collector, which also uploads, and the worker; and how long they took.
func watchCapture(b *testing.B, l *lab.T, job *lab.TestJob) {
	peaks := map[string]int{}
	var began, hookSeen time.Time
	for len(peaks) == 0 || len(probe.Leftovers(l, job.ID)) > 0 {
		if hook := notePeaks(peaks); hook {
			hookSeen = time.Now()
		}
		if began.IsZero() && len(peaks) > 0 {
			began = time.Now()
		}
		time.Sleep(10 * time.Millisecond)
	}
	total := 0
	for _, kib := range peaks {
		total += kib
	}
	b.ReportMetric(hookSeen.Sub(began).Seconds(), "epilog-s")
	b.ReportMetric(time.Since(began).Seconds(), "capture+upload-s")
	b.ReportMetric(float64(total)/1024, "capture+upload-MiB")
}

// notePeaks sees only the lab's processes, which have a pid namespace of their own.
func notePeaks(peaks map[string]int) (hook bool) {
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range processes {
		args, _ := os.ReadFile(dir + "/cmdline")
		if !bytes.Contains(args, []byte("jobcrash\x00epilog")) {
			continue
		}
		hook = hook || bytes.Contains(args, []byte("epilog\x00"))
		status, _ := os.ReadFile(dir + "/status")
		_, peak, _ := bytes.Cut(status, []byte("VmHWM:"))
		var kib int
		if _, err := fmt.Sscan(string(peak), &kib); err == nil {
			peaks[dir] = kib
		}
	}
	return hook
}

// measure reports the time and peak memory of a verb, and returns its output.
func measure(b *testing.B, l *lab.T, dir string, args ...string) string {
	b.Helper()
	cmd := l.Cmd(b.Context(), lab.Command{User: lab.User1, Dir: dir, Args: append([]string{"jobcrash"}, args...)})
	began := time.Now()
	output, err := cmd.CombinedOutput()
	if err != nil {
		b.Fatalf("%v: %s", err, output)
	}
	b.ReportMetric(time.Since(began).Seconds(), args[0]+"-s")
	b.ReportMetric(float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)/1024, args[0]+"-MiB")
	return string(output)
}
