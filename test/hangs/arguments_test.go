package hangs_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/storage/jobdata"
	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/matrix"
	"github.com/jobcrash/jobcrash/test/probe"
)

// build is a way to compile the programs. All the MPI libraries get the first two.
type build struct {
	name  string
	flags []string
	clang bool
}

var builds = []build{
	{name: "O2-stripped", flags: []string{"-O2", "-g0", "-s"}},
	{name: "O2-g", flags: []string{"-O2"}},
	{name: "O0"},
	{name: "O3-native", flags: []string{"-O3", "-march=native", "-fPIC", "-fno-plt"}},
	{name: "hardened", flags: []string{"-O2", "-fno-pie", "-no-pie", "-fcf-protection", "-fstack-protector-strong", "-fstack-clash-protection"}},
	{name: "clang", flags: []string{"-O2", "-fno-plt"}, clang: true},
}

// argumentsRun is one job.
type argumentsRun struct {
	mpi    lab.MPI
	source string
	build  build
}

// argumentsRuns returns two jobs for a short test, Debian's libraries for a long one, and all six for the whole matrix.
func argumentsRuns() (runs []argumentsRun) {
	if testing.Short() {
		return []argumentsRun{{lab.OpenMPI, "particles.cc", builds[0]}, {lab.MPICH, "climate.f90", builds[0]}}
	}
	libraries, ways := lab.MPIs, builds[:2]
	if matrix.Whole() {
		libraries, ways = slices.Concat(lab.MPIs, lab.CondaMPIs), builds
	}
	for i, m := range libraries {
		if i >= len(lab.MPIs) {
			ways = builds[:2]
		}
		sources := []string{"solver.c", "particles.cc", "ocean.f90"}
		// The Fortran modules of the other builds are missing, or need a newer compiler.
		if i < len(lab.MPIs) || m.Name == lab.MVAPICH.Name {
			sources = append(sources, "climate.f90")
		}
		for _, source := range sources {
			for _, b := range ways {
				if !b.clang || filepath.Ext(source) != ".f90" {
					runs = append(runs, argumentsRun{m, source, b})
				}
			}
		}
		if m.Python != "" {
			runs = append(runs, argumentsRun{m, "train.py", build{name: "mpi4py"}})
		}
	}
	return runs
}

func TestArguments(t *testing.T) {
	table := scores{}
	for _, r := range argumentsRuns() {
		t.Run(fmt.Sprintf("%s/%s/%s", r.mpi.Name, r.source, r.build.name), func(t *testing.T) {
			l := lab.Use(t)
			source := "testdata/arguments/" + r.source
			truth := readHangs(t, source)
			live, dead := hang(t, l, r.mpi, prepare(t, l, r.mpi, source, r.build), len(truth))
			table.add(t, r.mpi.Name, "live", truth, live)
			table.add(t, r.mpi.Name, "dead", truth, dead)
		})
	}
	table.check(t)
}

// prepare returns the command of a rank.
func prepare(t *testing.T, l *lab.T, m lab.MPI, source string, b build) string {
	if err := l.Provide(m); err != nil {
		t.Fatal(err)
	}
	if filepath.Ext(source) == ".py" {
		script := filepath.Join(l.Dir(lab.User1), filepath.Base(source))
		l.Shell("", `install -m 644 "$1" "$2"`, absolute(t, source), script)
		return m.Python + " " + script
	}
	if b.clang {
		if _, err := exec.LookPath("clang"); err != nil && os.Getenv("CI") == "" {
			t.Skip("clang is not installed")
		}
		m.CompileEnv = []string{"MPICH_CC=clang", "MPICH_CXX=clang++", "OMPI_CC=clang", "OMPI_CXX=clang++"}
	}
	flags := b.flags
	switch filepath.Ext(source) {
	case ".f90":
		flags = append(slices.Clone(flags), "-fallow-argument-mismatch", "-ffree-line-length-none")
	case ".cc":
		flags = append(slices.Clone(flags), "-std=c++17")
	}
	return l.Compile(lab.Program{Source: source, MPI: m, Flags: flags})
}

func absolute(t *testing.T, path string) string {
	path, err := filepath.Abs(path)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

var readyLine = regexp.MustCompile(`(?m)^ready (\d+)\n`)

// hang runs ranks on two nodes until all have blocked. It returns their calls, as a snapshot shows them and as they are once the job is cancelled.
func hang(t *testing.T, l *lab.T, m lab.MPI, command string, ranks int) (live, dead map[int]*archive.Call) {
	dir := l.Dir(lab.User1)
	job := l.Submit(lab.User1, dir, m.UnderSrun().Command+" "+command, "--nodes=2", fmt.Sprint("--ntasks-per-node=", ranks/2))
	var pids []int
	l.Await("all ranks to start", func() bool {
		pids = nil
		for _, found := range readyLine.FindAllStringSubmatch(job.Output(), -1) {
			pid, _ := strconv.Atoi(found[1])
			pids = append(pids, pid)
		}
		return len(pids) == ranks
	})
	l.AwaitBlocked(pids...)
	for _, pid := range pids { // so that they do not spin while the test goes on
		if err := syscall.Kill(pid, syscall.SIGSTOP); err != nil {
			t.Fatal(err)
		}
	}
	probe.Jobcrash(t, l, job, "snapshot", job.ID, "--samples=1", "-o", "live.zip")
	job.Cancel()
	probe.Settle(l, job)
	probe.Jobcrash(t, l, job, "fetch", job.ID, "--no-cores", "-o", "dead.zip")
	if strings.Contains(job.Output(), "returned") {
		t.Fatal("a call has returned")
	}
	return callsIn(t, filepath.Join(dir, "live.zip"), true), callsIn(t, filepath.Join(dir, "dead.zip"), false)
}

// callsIn returns the call of each rank's main thread, in its first snapshot of that kind.
func callsIn(t *testing.T, path string, live bool) map[int]*archive.Call {
	job, err := jobdata.OpenFile(path)
	if err != nil {
		t.Fatal(err)
	}
	calls := map[int]*archive.Call{}
	for _, part := range job.Parts {
		for _, p := range part.Processes {
			for _, s := range slices.Backward(p.Snapshots) {
				for _, thread := range s.Threads {
					if p.Rank != nil && s.Live == live && thread.ID == p.PID && thread.Call != nil {
						calls[p.Rank.Number] = thread.Call
					}
				}
			}
		}
	}
	return calls
}
