package overhead_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/test/bench/measure"
	"github.com/jobcrash/jobcrash/test/lab"
)

// printer does nothing but print, with one write for each line. It saves the nanoseconds that a line took,
// in a round that was faster than three quarters of them, since a shared machine only adds time.
const printer = `python3 -c '
import time
rounds = []
for _ in range(100):
    start = time.perf_counter_ns()
    for i in range(1000): print(f"step {i} loss {1 / (i + 1):.6f}", flush=True)
    rounds.append((time.perf_counter_ns() - start) / 1000)
open("time", "w").write(str(sorted(rounds)[25]))'`

// BenchmarkPrinting times a job that prints as fast as it can, by where its output goes.
func BenchmarkPrinting(b *testing.B) {
	l := lab.Use(b)
	for _, c := range []struct{ name, before, after string }{
		{"batch", "", ""}, {"srun", "srun ", ""}, {"tee", "", " 2>&1 | tee log"}, {"file", "", " >log 2>&1"}, {"run", "", " 2>&1 | tee log"},
	} {
		b.Run(c.name, func(b *testing.B) {
			var p measure.Pairs
			for range 7 {
				p.Add(func(on bool) float64 {
					check(b, l.Cluster.SetPlugin(on && c.name != "run"))
					script := c.before + printer + c.after
					if on && c.name == "run" {
						script = "jobcrash run -- " + script
					}
					job := l.Submit(lab.User1, l.Dir(lab.User1), script, "--nodelist=n1")
					job.Wait()
					text, _ := os.ReadFile(filepath.Join(job.Dir, "time")) // then it does not parse
					nanoseconds, err := strconv.ParseFloat(strings.TrimSpace(string(text)), 64)
					check(b, err)
					return nanoseconds
				})
			}
			check(b, l.Cluster.SetPlugin(true))
			p.Added(b, measure.Row{Unit: "ns"})
		})
	}
}
