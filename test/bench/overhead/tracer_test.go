package overhead_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jobcrash/jobcrash/test/bench/measure"
	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/probe"
)

// BenchmarkTargetStart times whole commands, against true alone.
func BenchmarkTargetStart(b *testing.B) {
	lab.Use(b)
	for _, c := range []struct {
		args, prints string
		target       float64
	}{{"version", "jobcrash ", 6}, {"run -- true", "", 15}} {
		b.Run(strings.Fields(c.args)[0], func(b *testing.B) {
			var p measure.Pairs
			dir := b.TempDir()
			for range 10 * launches {
				p.Add(func(on bool) float64 {
					cmd := exec.Command("true")
					if on {
						cmd = exec.Command(lab.Prefix+"/bin/jobcrash", strings.Fields(c.args)...)
					}
					took, printed := timeCommand(b, cmd, dir)
					// run would warn if it could not trace.
					if on && (!strings.HasPrefix(printed, c.prints) || c.prints == "" && printed != "") {
						b.Fatalf("jobcrash %s printed %q", c.args, printed)
					}
					return took
				})
			}
			p.Ratio(b, measure.Row{Work: "jobcrash " + c.args, Baseline: "true", Unit: "ms", Target: c.target})
		})
	}
}

// timeCommand sends the output to a file, since reading a pipe would add to both sides of a ratio.
func timeCommand(b *testing.B, cmd *exec.Cmd, dir string) (took float64, printed string) {
	out, err := os.Create(filepath.Join(dir, "output"))
	check(b, err)
	defer out.Close()
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, out, out
	began := time.Now()
	check(b, cmd.Run())
	took = milliseconds(time.Since(began))
	text, err := os.ReadFile(out.Name())
	check(b, err)
	return took, string(text)
}

// BenchmarkTargetRunThreads times a program that does nothing but create and join threads.
func BenchmarkTargetRunThreads(b *testing.B) {
	l := lab.Use(b)
	row := measure.Row{Work: "creating a thread under run", Baseline: "no run", Target: 2}
	compare(b, row, "thread", 100, 4, func(on bool) *worker {
		w := startWorker(b, l, false, underRun[on]+serialWork(l), 1)
		if out := w.job.Output(); out != "" {
			b.Fatalf("run has warned: %s", out)
		}
		return w
	})
}

var underRun = map[bool]string{true: "jobcrash run -- "}

// BenchmarkRun times work under jobcrash run, with no plugin.
func BenchmarkRun(b *testing.B) {
	l := lab.Use(b)
	b.Run("latency", func(b *testing.B) {
		compare(b, measure.Row{}, "latency", 4000, 20, func(on bool) *worker {
			return startWorker(b, l, false, twoCPUs+underRun[on]+parallelWork(l, lab.MPICH), 2)
		})
	})
	for work, count := range map[string]int{"compute": 100, "command": 20} {
		b.Run(work, func(b *testing.B) {
			compare(b, measure.Row{}, work, count, 4, func(on bool) *worker { return startWorker(b, l, false, underRun[on]+serialWork(l), 1) })
		})
	}
	// dd uses up all the calls at which the tracer may stop a program whose errors go to a pipe.
	b.Run("pipe", func(b *testing.B) {
		var p measure.Pairs
		for range launches {
			p.Add(func(on bool) float64 {
				args := []string{"dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=100000"}
				if on {
					args = append([]string{lab.Prefix + "/bin/jobcrash", "run", "-o", b.TempDir(), "--"}, args...)
				}
				began := time.Now()
				_, err := exec.Command(args[0], args[1:]...).CombinedOutput()
				check(b, err)
				return milliseconds(time.Since(began))
			})
		}
		p.Added(b, measure.Row{Unit: "ms"})
	})
}

// local returns the pid of a job's script, and those of its ranks.
func local(b *testing.B, l *lab.T, w *worker) (script string, ranks []probe.Rank) {
	script = strings.Fields(w.job.Output())[0]
	out := l.Run(lab.User1, "/", "jobcrash", "snapshot", "--json", "--samples=1", "--pid", script)
	return script, probe.Parse(b, out.Stdout).Ranks
}

// BenchmarkSnapshotPause has a rank with the library's threads watch the clock.
func BenchmarkSnapshotPause(b *testing.B) {
	l := lab.Use(b)
	w := startWorker(b, l, false, "echo $$; "+lab.OpenMPI.UnderMpiexec().Command+" taskset -c 0 "+parallelWork(l, lab.OpenMPI), 1)
	defer w.stop()
	script, _ := local(b, l, w)
	var pauses []float64
	for range 21 {
		snapshot := l.Cmd(b.Context(), lab.Command{User: lab.User1, Args: []string{"taskset", "-c", "1", "jobcrash", "snapshot", "--pid", script}})
		check(b, snapshot.Start())
		pauses = append(pauses, w.time("pause", 800)/1e6)
		check(b, snapshot.Wait())
	}
	middle, _ := measure.Median(pauses)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(middle, "ms-median")
	b.ReportMetric(slices.Max(pauses), "ms-longest")
}

// BenchmarkSnapshot64 looks at ranks that sleep, so that they leave both tools the CPUs.
func BenchmarkSnapshot64(b *testing.B) {
	l := lab.Use(b)
	w := startWorker(b, l, false, "echo $$; "+lab.OpenMPI.UnderMpiexec().Command+" "+parallelWork(l, lab.OpenMPI), 64)
	defer runtime.KeepAlive(w) // the ranks end when its FIFOs are closed
	defer w.job.Cancel()
	script, ranks := local(b, l, w)
	timed := func(args ...string) float64 {
		began := time.Now()
		if out := l.Exec(lab.Command{User: lab.User1, Node: "n1", Dir: "/", Args: args}); len(ranks) != 64 || !strings.Contains(out.Stdout, "work.c") {
			b.Fatalf("%d ranks; %q: %+v", len(ranks), args, out)
		}
		return time.Since(began).Seconds()
	}
	one, three, gdb := timed("jobcrash", "snapshot", "--samples=1", "--pid", script), timed("jobcrash", "snapshot", "--pid", script), 0.0
	for _, rank := range ranks {
		gdb += timed("gdb", "-nx", "-batch", "-ex", "thread apply all bt", "-p", fmt.Sprint(rank.PID))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(one, "s-one-sample")
	b.ReportMetric(three, "s-three-samples")
	b.ReportMetric(gdb, "s-gdb")
	b.ReportMetric(gdb/one, "times-faster")
}
