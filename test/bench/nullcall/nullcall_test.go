// Package nullcall_test measures what a recorded job costs the system calls of every other process on its node.
package nullcall_test

import (
	"math"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jobcrash/jobcrash/test/bench/measure"
	"github.com/jobcrash/jobcrash/test/lab"
)

// The VM's kernel has kprobes, whether or not the machine's has.
func TestMain(m *testing.M) {
	lab.Main(m, lab.Options{Long: true}, lab.Options{Cgroups: lab.CgroupsV2, Long: true})
}

// BenchmarkTargetSystemCall allows no probe on the node in the rounds without, since a syscall tracepoint slows every process.
func BenchmarkTargetSystemCall(b *testing.B) {
	l, kernel := lab.Use(b), "without kprobes"
	if _, err := os.Stat("/sys/bus/event_source/devices/kprobe"); err == nil {
		kernel = "with kprobes"
	}
	var p measure.Pairs
	for range 11 {
		p.Add(func(on bool) float64 {
			if !on {
				l.Await("the probes to be closed", func() bool { return !l.HasProbes() })
				return nullCall()
			}
			dir := l.Dir(lab.User1)
			job := l.Submit(lab.User1, dir, "mkfifo gate; exec 9<>gate; echo ready; read <&9", "--nodelist=n1")
			if job.AwaitOutput("ready"); !l.HasProbes() {
				b.Fatal("the job has no recorder")
			}
			defer job.Wait()
			defer l.Run(lab.User1, dir, "sh", "-c", "echo >gate")
			return nullCall()
		})
	}
	p.Ratio(b, measure.Row{Work: "a null system call, " + kernel, Baseline: "no recorder on the node", Unit: "ns", Target: 1.01})
}

// nullCall returns the nanoseconds of the best of many batches, since rounds are seconds apart.
func nullCall() float64 {
	const batch = 1000
	best := time.Duration(math.MaxInt64)
	for round := time.Now(); time.Since(round) < time.Second; {
		began := time.Now()
		for range batch {
			unix.Getppid()
		}
		best = min(best, time.Since(began))
	}
	return float64(best.Nanoseconds()) / batch
}
