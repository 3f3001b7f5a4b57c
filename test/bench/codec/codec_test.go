// Package codec_test compares the block codec with zstd -3 on real core files.
package codec_test

import (
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/test/bench/measure"
	"github.com/jobcrash/jobcrash/test/coretest"
)

// BenchmarkTargetLAMMPSCores stops several runs, since the sizes depend on how far the atoms have mixed.
func BenchmarkTargetLAMMPSCores(b *testing.B) {
	var cpu, size measure.Pairs
	for _, seconds := range []int{10, 15, 20} {
		c := newContest(b, lammpsCores(b, "melt", seconds))
		c.run(3, &cpu, c.zstd)
		size.Add(c.size)
	}
	size.Ratio(b, measure.Row{Work: "LAMMPS cores, size", Baseline: "zstd -3", Unit: "MiB", Target: 0.8})
	cpu.Ratio(b, measure.Row{Work: "LAMMPS cores, CPU time", Baseline: "zstd -3", Unit: "s", Target: 1})
}

func BenchmarkTargetRandomCores(b *testing.B) {
	c := newContest(b, rankCores(b, "random", 1))
	core := coretest.Read(b, c.cores[0])
	var cpu measure.Pairs
	c.run(11, &cpu, func() time.Duration { return c.zstd() + c.fastestSHA256(core) })
	cpu.Ratio(b, measure.Row{Work: "A core of random bytes, CPU time", Baseline: "zstd -3 and SHA-256", Unit: "s", Target: 1.2})
}

// BenchmarkCodec measures other kinds of core, and those of one node that the pattern in CORES names.
func BenchmarkCodec(b *testing.B) {
	compare := func(b *testing.B, cores []string) {
		c := newContest(b, cores)
		var cpu, size measure.Pairs
		c.run(3, &cpu, c.zstd)
		size.Add(c.size)
		report := func(p measure.Pairs, unit string) {
			own, _ := measure.Median(p.With)
			peer, _ := measure.Median(p.Without)
			b.ReportMetric(peer, "zstd-"+unit)
			b.ReportMetric(own/peer, unit+"/zstd")
		}
		b.ReportMetric(0, "ns/op")
		report(size, "MiB")
		report(cpu, "cpu-s")
	}
	for _, set := range []struct {
		kind  string
		ranks int
	}{{"set", 8}, {"shifted", 8}, {"noisy", 1}} {
		b.Run(set.kind, func(b *testing.B) { compare(b, rankCores(b, set.kind, set.ranks)) })
	}
	for _, input := range []string{"copper", "silicon", "salt"} {
		b.Run(input, func(b *testing.B) { compare(b, lammpsCores(b, input, 15)) })
	}
	if cores, _ := filepath.Glob(os.Getenv("CORES")); len(cores) > 0 {
		b.Run("yours", func(b *testing.B) { compare(b, cores) })
	}
}

func rankCores(b *testing.B, kind string, ranks int) (cores []string) {
	program := coretest.Compile(b, "gcc", "testdata/rank.c", "-O2", "-lm")
	for rank := range ranks {
		cores = append(cores, coretest.Crash(b, program, kind, strconv.Itoa(rank), "275"))
	}
	return cores
}

// lammpsCores stops four ranks in mid-run. Each has a directory for its core, and
// a shell that outlives it, so that the launcher cuts no dump short.
func lammpsCores(b *testing.B, name string, seconds int) []string {
	input, err := filepath.Abs("testdata/" + name + ".in")
	if err != nil {
		b.Fatal(err)
	}
	const rank = `mkdir $OMPI_COMM_WORLD_RANK; cd $OMPI_COMM_WORLD_RANK; ulimit -c unlimited; timeout -s QUIT $1 lmp -in "$0"; sleep 3`
	cmd := exec.Command("unshare", "--net", "sh", "-c", `ip link set lo up; exec "$@"`, "sh",
		"mpiexec.openmpi", "--allow-run-as-root", "--oversubscribe", "--mca", "btl", "self,vader", "-n", "4", "sh", "-c", rank, input, strconv.Itoa(seconds))
	cmd.Dir = b.TempDir()
	output, _ := cmd.CombinedOutput() // it is meant to fail
	cores, _ := filepath.Glob(cmd.Dir + "/*/core*")
	if len(cores) != 4 {
		b.Fatalf("%d cores:\n%s", len(cores), output)
	}
	return cores
}

// cpuTime returns what this process spends on work.
func cpuTime(work func()) time.Duration {
	now := func() time.Duration {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for a wrong argument
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	start := now()
	work()
	return now() - start
}

// In a contest, both sides read the same files and write a new one.
type contest struct {
	b     *testing.B
	cores []string
	dir   string
}

func newContest(b *testing.B, cores []string) *contest { return &contest{b, cores, b.TempDir()} }

func (c *contest) check(errs ...error) {
	c.b.Helper()
	if err := errors.Join(errs...); err != nil {
		c.b.Fatal(err)
	}
}

// run adds pairs of seconds to cpu. Its baseline leaves the file "zstd".
func (c *contest) run(rounds int, cpu *measure.Pairs, baseline func() time.Duration) {
	for range rounds {
		cpu.Add(func(on bool) float64 {
			if on {
				return c.jobcrash().Seconds()
			}
			return baseline().Seconds()
		})
	}
	c.readBack()
}

// size returns the MiB that jobcrash or its baseline wrote.
func (c *contest) size(on bool) float64 {
	info, err := os.Stat(filepath.Join(c.dir, map[bool]string{true: "jobcrash", false: "zstd"}[on]))
	c.check(err)
	return float64(info.Size()) / (1 << 20)
}

func (c *contest) create(name string) *os.File {
	f, err := os.Create(filepath.Join(c.dir, name))
	c.check(err)
	return f
}

func (c *contest) zstd() time.Duration {
	out := c.create("zstd")
	zstd := exec.Command("zstd", append([]string{"-3", "--single-thread", "-c"}, c.cores...)...)
	zstd.Stdout = out
	c.check(zstd.Run(), out.Close())
	return zstd.ProcessState.UserTime() + zstd.ProcessState.SystemTime()
}

// fastestSHA256 does not count reading the core, for which zstd has paid.
func (c *contest) fastestSHA256(core []byte) time.Duration {
	openssl := exec.Command("openssl", "dgst", "-sha256", c.cores[0])
	c.check(openssl.Run())
	return min(openssl.ProcessState.UserTime(), cpuTime(func() { sha256.Sum256(core) }))
}

func (c *contest) jobcrash() time.Duration {
	out := c.create("jobcrash")
	defer out.Close()
	return cpuTime(func() {
		w, pool := archive.NewWriter(out), archive.NewPool(4)
		for i, core := range c.cores {
			f, err := os.Open(core)
			c.check(err, pool.WriteCore(w, archive.CoreItem("p", i), f), f.Close())
		}
		c.check(w.Close())
	})
}

func (c *contest) readBack() {
	f, err := os.Open(filepath.Join(c.dir, "jobcrash"))
	c.check(err)
	defer f.Close()
	size, err := f.Seek(0, io.SeekEnd)
	r, openErr := archive.NewReader(f, size)
	c.check(err, openErr)
	var spent time.Duration
	for i, want := range c.cores {
		core, err := archive.OpenCore(r, archive.CoreItem("p", i))
		c.check(err)
		out := c.create("core")
		spent += cpuTime(func() { c.check(out.Truncate(core.Size()), core.WriteSparse(out), out.Close()) })
		coretest.Run(c.b, "cmp", want, out.Name())
	}
	c.b.ReportMetric(spent.Seconds(), "extract-cpu-s")
}
