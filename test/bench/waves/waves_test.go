// Package waves_test measures how long an ordinary process waits for a CPU that
// it shares with slurmd, its jobs and their recorders.
package waves_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/lab/vm"
)

func TestMain(m *testing.M) { lab.Main(m, lab.Options{Long: true}, lab.Options{VM: true, Long: true}) }

const (
	waves, jobsPerWave = 20, 8
	forkLoop           = "for i in $(seq 50); do /bin/true; done"
)

// BenchmarkWaves runs on this machine and then in the VM. There it switches off the
// kernel's throttling of real-time threads, which would hide one that never yields.
func BenchmarkWaves(b *testing.B) {
	l := lab.Use(b)
	if vm.Inside() {
		if err := os.WriteFile("/proc/sys/kernel/sched_rt_runtime_us", []byte("-1"), 0); err != nil {
			b.Fatal(err)
		}
	}
	l.Shell("n1", "taskset -a -p -c 0 $1", fmt.Sprint(l.SlurmdPID("n1")))
	bystander := l.Compile(lab.Program{Source: "testdata/bystander.c"})
	waits := map[bool][]float64{}
	for i := range 2 * waves {
		on := (i+1)/2%2 == 0 // on, off, off, on
		if err := l.Cluster.SetConfig(l.Config() + fmt.Sprintf("[recorder]\nenabled = %v\n", on)); err != nil {
			b.Fatal(err)
		}
		wait := longestWait(b, l, bystander)
		b.Logf("wave %d, recorder %v: the longest wait was %.1f ms", i+1, on, wait)
		waits[on] = append(waits[on], wait)
	}
	b.ReportMetric(0, "ns/op")
	for on, name := range map[bool]string{true: "with", false: "without"} {
		slices.Sort(waits[on])
		b.ReportMetric(waits[on][waves/2], "median-ms-"+name)
		b.ReportMetric(waits[on][waves-1], "worst-ms-"+name)
	}
}

// longestWait runs one wave, and returns milliseconds.
func longestWait(b *testing.B, l *lab.T, bystander string) (longest float64) {
	var out bytes.Buffer
	cmd := exec.Command("taskset", "-c", "0", bystander)
	cmd.Stdout = &out
	input, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		b.Fatal(err)
	}
	job := l.Submit(lab.User1, l.Dir(lab.User1), forkLoop, "--nodelist=n1", fmt.Sprint("--array=1-", jobsPerWave))
	if end := job.Wait(); end.State != "COMPLETED" {
		b.Fatalf("the wave ended as %+v", end)
	}
	input.Close()
	if err = cmd.Wait(); err == nil {
		_, err = fmt.Sscan(out.String(), &longest)
	}
	if err != nil {
		b.Fatal(err)
	}
	return longest
}
