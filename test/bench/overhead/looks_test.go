package overhead_test

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/linux/perf"
	"github.com/jobcrash/jobcrash/internal/linux/procfs"
	"github.com/jobcrash/jobcrash/test/bench/measure"
	"github.com/jobcrash/jobcrash/test/lab"
)

// BenchmarkLooks counts the CPU time of the recorder and its workers over some looks that come sooner than
// by default. The percentage takes it all from one rank, and so from a job whose ranks wait for each other.
func BenchmarkLooks(b *testing.B) {
	const interval, looks = 3 * time.Second, 10
	l := lab.Use(b)
	l.SetConfig(fmt.Sprintf("%s[recorder]\nlook_interval = '%s'\n", l.Config(), interval))
	exchange := func(m lab.MPI) string {
		return l.Compile(lab.Program{Source: "../../run/testdata/steps.c", MPI: m, Flags: []string{"-O2"}}) + " -1"
	}
	for _, c := range []struct {
		name, command string
		ranks         int
	}{
		{"mpich", lab.MPICH.UnderMpiexec().Command + " " + exchange(lab.MPICH), 2},
		{"openmpi", lab.OpenMPI.UnderSrun().Command + " " + exchange(lab.OpenMPI), 2},
		{"eight-ranks", lab.OpenMPI.UnderSrun().Command + " " + exchange(lab.OpenMPI), 8},
		{"one-slow-rank", lab.MPICH.UnderMpiexec().Command + " " + l.Compile(lab.Program{Source: "../../looks/testdata/stuckish.c", MPI: lab.MPICH, Flags: []string{"-O2"}}) + " compute", 2},
		{"one-slow-python-rank", lab.OpenMPI.UnderSrun().Command + " /usr/bin/python3 -uc 'from mpi4py import MPI" +
			"\nprint(\"rank 0 is going\")\nwhile MPI.COMM_WORLD.rank: sum(range(1000))\nMPI.COMM_WORLD.Barrier()'", 2},
		{"python", `/usr/bin/python3 -uc 'print("rank 0 is going")` + "\nwhile True: sum(range(1000))'", 1},
	} {
		b.Run(c.name, func(b *testing.B) {
			job := l.Submit(lab.User1, l.Dir(lab.User1), c.command, "--nodelist=n1", fmt.Sprint("--ntasks=", c.ranks))
			job.AwaitOutput("rank 0 is ")
			recorder := procfs.Status(recorderStatus(job.ID)).Number("Pid")
			time.Sleep(2 * interval)
			before := cpuTime(b, recorder)
			time.Sleep(looks * interval)
			each := (cpuTime(b, recorder) - before) / looks
			job.Cancel()
			job.Wait()
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(each.Seconds()*1000, "ms/look")
			b.ReportMetric(100*float64(each)/float64(config.Default().Recorder.LookInterval), "percent")
		})
	}
}

// cpuTime includes that of the children that the process has waited for.
func cpuTime(b *testing.B, pid int) (total time.Duration) {
	text, err := os.ReadFile(procfs.Path(pid, "stat"))
	check(b, err)
	for _, field := range strings.Fields(string(text[strings.LastIndexByte(string(text), ')')+1:]))[11:15] {
		ticks, err := strconv.Atoi(field)
		check(b, err)
		total += time.Duration(ticks) * 10 * time.Millisecond
	}
	return total
}

// BenchmarkTrail samples a busy thread far more often than a rank's trail does, so that the cost rises above the noise.
func BenchmarkTrail(b *testing.B) {
	const faster = 200
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var p measure.Pairs
	for range 200 {
		p.Add(func(on bool) float64 {
			if on {
				s, err := perf.SampleEvery(unix.Gettid(), perf.TrailPeriod/faster)
				check(b, err)
				defer s.Close()
			}
			start, x := time.Now(), uint64(1)
			for range 10_000_000 {
				x = x*x + 12345
			}
			runtime.KeepAlive(x)
			return float64(time.Since(start))
		})
	}
	for i, with := range p.With {
		p.With[i], p.Without[i] = 100+100*(with/p.Without[i]-1)/faster, 100
	}
	p.Added(b, measure.Row{Unit: "percent"})
}
