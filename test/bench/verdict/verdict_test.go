// Package verdict_test measures how long the owner of a failed job waits for its verdict.
package verdict_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jobcrash/jobcrash/test/bench/measure"
	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/probe"
)

func TestMain(m *testing.M) { lab.Main(m, lab.Options{RiskOverwrite: true}) }

const (
	pairs = 3
	ranks = 4
)

// failure is a way for a job of two ranks on each node to end.
type failure struct {
	name, command string
	summary       string // is in the right verdict
	cancelled     bool
	dumps         bool
}

// BenchmarkTargetVerdict starts show at the moment when the job's script ends, or when scancel is started.
func BenchmarkTargetVerdict(b *testing.B) {
	l := lab.Use(b)
	program := lab.MPICH.UnderMpiexec().Command + " " + l.Compile(lab.Program{Source: "testdata/fails.c", MPI: lab.MPICH})
	source, err := os.ReadFile("testdata/fails.py")
	check(b, err)
	script := filepath.Join(l.Dir(lab.User1), "fails.py")
	check(b, os.WriteFile(script, source, 0o644))
	python := fmt.Sprint(lab.OpenMPI.UnderSrun().Command, " ", lab.OpenMPI.Python, " -m mpi4py ", script)
	for _, f := range []failure{
		{name: "crash", command: program + " crash", summary: "rank 3 on n2 died of SIGSEGV at address 0x0, in pack", dumps: true},
		{name: "Python error", command: python, summary: "KeyError"},
		{name: "cancelled hang", command: program + " hang", summary: "cancelled", cancelled: true},
	} {
		b.Run(f.name, func(b *testing.B) {
			var load, idle measure.Pairs
			for range pairs {
				load.Add(func(busy bool) float64 {
					waited, again := f.await(b, busy)
					if !busy {
						idle.With, idle.Without = append(idle.With, waited), append(idle.Without, again)
					}
					b.Logf("busy %v: %.3f s", busy, waited)
					return waited
				})
			}
			idle.Level(b, measure.Row{Work: "Job's end to its verdict, " + f.name, Baseline: "show of the stored job", Unit: "s", Target: 2})
			load.Ratio(b, measure.Row{Work: "The same with every CPU busy, " + f.name, Baseline: "idle", Unit: "s", Target: 3})
		})
	}
}

// await returns the seconds from the job's end to a whole verdict, and those that show takes once all is stored.
func (f failure) await(b *testing.B, busy bool) (waited, again float64) {
	l := lab.Use(b)
	job := l.Submit(lab.User1, l.Dir(lab.User1), f.command+"\nstatus=$?; : >ended; exit $status", "--nodes=2", "--ntasks-per-node=2")
	l.AwaitBlocked(awaitReady(l, job, ranks)...)
	release := func() {}
	if busy {
		release = occupy(l)
	}
	ended := f.end(b, l, job)
	report := showWhole(b, l, job)
	waited = time.Since(ended).Seconds()
	release()
	if !strings.Contains(report.Verdict.Summary, f.summary) || len(report.Ranks) != ranks ||
		slices.ContainsFunc(report.Ranks, func(r probe.Rank) bool { return len(r.Frames) == 0 }) {
		b.Fatalf("wrong report:\n%s", report.Text)
	}

	probe.Settle(l, job)
	began := time.Now()
	report = showWhole(b, l, job)
	again = time.Since(began).Seconds()
	if f.dumps && !report.Origin(b).Core {
		b.Fatalf("no core:\n%s", report.Text)
	}
	return waited, again
}

// end makes the job end, and returns when it did.
func (f failure) end(b *testing.B, l *lab.T, job *lab.TestJob) time.Time {
	if began := time.Now(); f.cancelled {
		job.Cancel()
		return began
	}
	check(b, os.WriteFile(filepath.Join(job.Dir, "go"), nil, 0o644))
	// The lab's own waits look too seldom to start show on time.
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		if info, err := os.Stat(filepath.Join(job.Dir, "ended")); err == nil {
			return info.ModTime()
		}
	}
	b.Fatal("the job did not end:\n", l.NodeStates())
	return time.Time{}
}

func showWhole(b *testing.B, l *lab.T, job *lab.TestJob) (report *probe.Report) {
	l.Await("a whole verdict", func() bool {
		out := l.Run(job.User, job.Dir, "jobcrash", "show", "--json", job.ID)
		if out.Status != 0 {
			return false
		}
		report = probe.Parse(b, out.Stdout)
		return !report.Verdict.Provisional && len(report.Job.MissingNodes) == 0
	})
	return report
}

// occupy starts the next job, which binds a task that never sleeps to each of the machine's CPUs. The lab's
// nodes have room for both jobs, so it runs from before the failure, and not only once the epilog has returned.
func occupy(l *lab.T) (release func()) {
	const task = `taskset -c "$SLURM_PROCID" sh -c "echo ready \$\$; while :; do :; done"`
	cpus := runtime.NumCPU()
	next := l.Submit(lab.User2, l.Dir(lab.User2), "srun sh -c '"+task+"' & until [ -e done ]; do sleep 0.1; done",
		"--nodes=2", fmt.Sprint("--ntasks=", cpus))
	awaitReady(l, next, cpus)
	return func() {
		l.Run(next.User, next.Dir, "touch", "done")
		probe.Settle(l, next)
	}
}

// awaitReady returns the pids that a job's tasks print.
func awaitReady(l *lab.T, job *lab.TestJob, tasks int) (pids []int) {
	l.Await("the tasks to be ready", func() bool { return strings.Count(job.Output(), "ready ") == tasks })
	for _, word := range strings.Fields(job.Output()) {
		if pid, err := strconv.Atoi(word); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
