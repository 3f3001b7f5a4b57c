package bench_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// joblogShapes are the lines that a log repeats; %[1]d varies.
var joblogShapes = []struct{ name, lines string }{
	{"ordinary", " step %[1]d  t= 1.25000E+02  dt= 2.500E-03  residual= 3.1E-09  cells 48211\n"},
	{"error-words", "%[1]d: solver error 3.1E-09, signal lost, 2 tasks failed, abort count 0, killed 1\n"},
	{"all-messages", "srun: error: node%[1]d: task %[1]d: Segmentation fault (core dumped)\n" +
		"Abort(1) on node %[1]d (rank %[1]d in comm 0): application called MPI_Abort(MPI_COMM_WORLD, 1) - process %[1]d\n" +
		"slurmstepd: error: *** STEP 81.0 ON node%[1]d CANCELLED AT 2026-01-05T10:00:00 ***\n" +
		"%[1]d: forrtl: error (78): process killed (SIGTERM)\n"},
	{"all-tracebacks", "[rank%[1]d]: Traceback (most recent call last):\n" +
		"[rank%[1]d]:   File \"/home/ada/model/train.py\", line 141, in <module>\n" +
		"[rank%[1]d]:     shard = open_shard(index)\n[rank%[1]d]: KeyError: 'shard %[1]d'\n"},
	{"timestamps", "2026-01-05 10:00:00,123 - INFO - Error in the residual of step %[1]d is 3.1E-09\n"},
	{"colour", "\x1b[32mINFO\x1b[0m step %[1]d  t= 1.25000E+02  dt= 2.500E-03  residual= 3.1E-09\r\n"},
	{"one-line", "step %[1]d residual 3.1E-09 "},
}

// BenchmarkExplain runs jobcrash explain on a log of 1 GB, and compares its CPU
// time with that of grep -c on the same file.
func BenchmarkExplain(b *testing.B) {
	program := filepath.Join(b.TempDir(), "jobcrash")
	if out, err := exec.Command("go", "build", "-o", program, "../../cmd/jobcrash").CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, out)
	}
	for _, shape := range joblogShapes {
		b.Run(shape.name, func(b *testing.B) {
			path, size := joblogWrite(b, shape.lines)
			var ours, grep, peak float64
			for b.Loop() {
				seconds, memory := joblogRun(b, program, "explain", path)
				ours, peak = ours+seconds, max(peak, memory)
				// On one long line grep needs the whole file in memory.
				if strings.HasSuffix(shape.lines, "\n") {
					seconds, _ = joblogRun(b, "grep", "-c", "error", path)
					grep += seconds
				}
			}
			b.ReportMetric(float64(size*b.N)/1e6/ours, "MB/cpu-s")
			b.ReportMetric(peak, "peak-MiB")
			if grep > 0 {
				b.ReportMetric(ours/grep, "x-grep")
			}
		})
	}
}

func joblogWrite(b *testing.B, lines string) (path string, size int) {
	var block []byte
	for i := range 10_000 {
		block = fmt.Appendf(block, lines, i)
	}
	file, err := os.Create(filepath.Join(b.TempDir(), "job.out"))
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	for ; size < 1e9; size += len(block) {
		if _, err := file.Write(block); err != nil {
			b.Fatal(err)
		}
	}
	if _, err := file.WriteString("\nsrun: error: node1: task 1: Bus error\n"); err != nil {
		b.Fatal(err)
	}
	return file.Name(), size
}

func joblogRun(b *testing.B, args ...string) (cpuSeconds, peakMiB float64) {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env = append(os.Environ(), "LC_ALL=C")
	// Output to /dev/null would let grep stop at the first match.
	if out, err := cmd.CombinedOutput(); err != nil {
		b.Fatalf("%s: %v: %s", args[0], err, out)
	}
	state := cmd.ProcessState
	return (state.UserTime() + state.SystemTime()).Seconds(), float64(state.SysUsage().(*syscall.Rusage).Maxrss) / 1024
}
