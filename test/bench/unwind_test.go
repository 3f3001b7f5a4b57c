package bench_test

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jobcrash/jobcrash/internal/stack/corefile"
	"github.com/jobcrash/jobcrash/internal/stack/symbols"
	"github.com/jobcrash/jobcrash/internal/stack/unwind"
	"github.com/jobcrash/jobcrash/test/coretest"
)

// BenchmarkUnwind gets the stacks of all threads of 64 cores, with lines and
// inlined frames, and compares the CPU time with that of gdb and eu-stack.
// Every round starts with an empty cache.
func BenchmarkUnwind(b *testing.B) {
	program := coretest.Compile(b, "mpicxx.mpich", "testdata/halo.cc", "-O2", "-g", "-pthread")
	cores := make([]string, 64)
	for i := range cores {
		// Small thread stacks keep the cores small, and change no tool's work.
		cores[i] = coretest.Crash(b, "sh", "-c", `ulimit -S -s 512 && UCX_TLS=self exec "$0"`, program)
	}
	var gdb, euStack time.Duration
	for _, core := range cores {
		gdb += unwindPeer(b, "gdb", "-nx", "-batch", "-ex", "thread apply all bt -frame-arguments none", program, core)
		euStack += unwindPeer(b, "eu-stack", "-s", "-i", "-e", program, "--core", core)
	}

	frames, start := 0, unwindCPU(b)
	for b.Loop() {
		cache := symbols.NewCache(symbols.Options{})
		for _, core := range cores {
			frames += unwindCore(b, cache, core)
		}
		cache.Close()
	}
	ours := (unwindCPU(b) - start).Seconds() / float64(b.N)
	b.ReportMetric(float64(frames)/float64(b.N), "frames")
	b.ReportMetric(ours, "cpu-s")
	b.ReportMetric(gdb.Seconds(), "gdb-cpu-s")
	b.ReportMetric(euStack.Seconds(), "eu-stack-cpu-s")
	b.ReportMetric(gdb.Seconds()/ours, "x-gdb")
	b.ReportMetric(euStack.Seconds()/ours, "x-eu-stack")
}

func unwindCore(b *testing.B, cache *symbols.Cache, path string) (frames int) {
	f, err := os.Open(path)
	if err != nil {
		b.Fatal(err)
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		b.Fatal(err)
	}
	core, err := corefile.Open(f, info.Size())
	if err != nil {
		b.Fatal(err)
	}
	space := cache.Space(core.Snapshot)
	for i, thread := range core.Snapshot.Threads {
		stack := unwind.Thread(space, core.Snapshot, thread)
		packs := func(f unwind.Frame) bool { return f.Function == "halo::Solver::pack" && f.Line > 0 }
		if stack.Truncated || i == 0 && (stack.Fault == nil || !slices.ContainsFunc(stack.Frames, packs)) {
			b.Fatalf("%s: thread %d has the wrong stack: %+v", path, i, stack)
		}
		frames += len(stack.Frames)
	}
	return frames
}

// unwindPeer returns the CPU time that another tool takes.
func unwindPeer(b *testing.B, tool string, args ...string) time.Duration {
	cmd := exec.CommandContext(b.Context(), tool, args...)
	cmd.Env = append(cmd.Environ(), "DEBUGINFOD_URLS=")
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "halo.cc:") {
		b.Fatalf("%v gave no lines: %v\n%s", cmd, err, out)
	}
	return cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
}

// unwindCPU returns the CPU time of this process, garbage collection included.
func unwindCPU(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
