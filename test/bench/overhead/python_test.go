package overhead_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jobcrash/jobcrash/internal/capture/recorder"
	"github.com/jobcrash/jobcrash/test/bench/measure"
	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/probe"
)

// recorderCPU returns the milliseconds that a job's recorder has run. It leaves out the recorder's workers.
func recorderCPU(b *testing.B, job string) (total float64) {
	_, pid, _ := strings.Cut(recorderStatus(job), "\nPid:\t")
	threads, _ := filepath.Glob("/proc/" + strings.Fields(pid)[0] + "/task/*/schedstat")
	for _, thread := range threads {
		text, err := os.ReadFile(thread)
		check(b, err)
		var ran time.Duration
		_, err = fmt.Sscan(string(text), &ran)
		check(b, err)
		total += milliseconds(ran)
	}
	return total
}

// BenchmarkPython compares a job that runs Python with one that does not. It gives the recorder's
// CPU time until it follows that Python, and the time that the epilog waits for the recorder to stop.
func BenchmarkPython(b *testing.B) {
	l := lab.Use(b)
	var start, stop measure.Pairs
	for range launches / 2 {
		stops := map[bool]float64{}
		start.Add(func(python bool) float64 {
			script := map[bool]string{false: `echo $$ up; exec sleep 1000`, true: `exec /usr/bin/python3 -uc 'import os, time; print(os.getpid(), "up"); time.sleep(1000)'`}
			job := l.Submit(lab.User1, l.Dir(lab.User1), script[python], "--nodelist=n1")
			defer release(l, job.ID)
			if job.AwaitOutput(" up"); python {
				var pid int
				_, err := fmt.Sscan(job.Output(), &pid)
				check(b, err)
				probe.AwaitPython(l, pid)
			}
			used, dir, began := recorderCPU(b, job.ID), filepath.Join(l.Spool("n1"), "job.n1."+job.ID), time.Now()
			check(b, recorder.Stop(dir))
			stops[python] = milliseconds(time.Since(began))
			check(b, os.RemoveAll(dir))
			return used
		})
		stop.Add(func(python bool) float64 { return stops[python] })
	}
	b.Run("recorder", func(b *testing.B) { start.Added(b, measure.Row{Unit: "ms"}) })
	b.Run("stop", func(b *testing.B) { stop.Added(b, measure.Row{Unit: "ms"}) })
}
