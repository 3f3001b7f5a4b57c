// Package codec_test compares the block codec with zstd -3 on real core files.
package codec_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/test/coretest"
)

func BenchmarkCodec(b *testing.B) {
	program := coretest.Compile(b, "gcc", "testdata/rank.c", "-O2", "-lm")
	for _, set := range []struct {
		kind  string
		ranks int
	}{{"set", 8}, {"shifted", 8}, {"noisy", 1}, {"random", 1}} {
		b.Run(set.kind, func(b *testing.B) {
			var cores []string
			for rank := range set.ranks {
				cores = append(cores, coretest.Crash(b, program, set.kind, strconv.Itoa(rank), "275"))
			}
			compare(b, cores)
		})
	}
	b.Run("lammps", func(b *testing.B) { compare(b, lammpsCores(b)) })
}

// lammpsCores stops four ranks in mid-run. Each has a directory for its core, and
// a shell that outlives it, so that the launcher cuts no dump short.
func lammpsCores(b *testing.B) []string {
	input, err := filepath.Abs("testdata/melt.in")
	if err != nil {
		b.Fatal(err)
	}
	const rank = `mkdir $OMPI_COMM_WORLD_RANK; cd $OMPI_COMM_WORLD_RANK; ulimit -c unlimited; timeout -s QUIT 15 lmp -in "$0"; sleep 3`
	cmd := exec.Command("unshare", "--net", "sh", "-c", `ip link set lo up; exec "$@"`, "sh",
		"mpiexec.openmpi", "--allow-run-as-root", "--oversubscribe", "--mca", "btl", "self,vader", "-n", "4", "sh", "-c", rank, input)
	cmd.Dir = b.TempDir()
	output, _ := cmd.CombinedOutput() // it is meant to fail
	cores, _ := filepath.Glob(cmd.Dir + "/*/core*")
	if len(cores) != 4 {
		b.Fatalf("%d cores:\n%s", len(cores), output)
	}
	return cores
}

type counter int64

func (c *counter) Write(p []byte) (int, error) {
	*c += counter(len(p))
	return len(p), nil
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for a wrong argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// compare reads the same files both ways. Only jobcrash's time includes SHA-256.
func compare(b *testing.B, cores []string) {
	var peerSize, size counter
	var peerTime, ownTime time.Duration
	for b.Loop() {
		for _, core := range cores {
			zstd := exec.Command("zstd", "-3", "--single-thread", "-c", core)
			zstd.Stdout = &peerSize
			if err := zstd.Run(); err != nil {
				b.Fatal(err)
			}
			peerTime += zstd.ProcessState.UserTime() + zstd.ProcessState.SystemTime()
		}
		start, w, pool := cpuTime(), archive.NewWriter(&size), archive.NewPool(4)
		for i, core := range cores {
			f, err := os.Open(core)
			if err := errors.Join(err, pool.WriteCore(w, archive.CoreItem("p", i), f), f.Close()); err != nil {
				b.Fatal(err)
			}
		}
		if err := w.Close(); err != nil {
			b.Fatal(err)
		}
		ownTime += cpuTime() - start
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(peerSize)/float64(b.N)/(1<<20), "zstd-MiB")
	b.ReportMetric(peerTime.Seconds()/float64(b.N), "zstd-cpu-s")
	b.ReportMetric(float64(size)/float64(peerSize), "size/zstd")
	b.ReportMetric(float64(ownTime)/float64(peerTime), "cpu/zstd")
}
