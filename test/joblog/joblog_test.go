// Package joblog_test checks the formats against what real jobs print.
package joblog_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m, lab.Options{SmallBinaries: true}) }

// In each case rank 2 of 4, on n2, is the origin.
var failures = []struct {
	how, kind, signal, says string
	// The launchers under which the output must name the rank. Hydra names none,
	// and a victim's error may overtake a silent exit.
	namedBy string
}{
	{"segv", "signal", "SIGSEGV", "at address 0x0", "mpich-srun openmpi-mpiexec openmpi-srun"},
	{"assert", "signal", "SIGABRT", "`rank != 2`", "mpich-srun openmpi-mpiexec openmpi-srun"},
	{"throw", "signal", "SIGABRT", "std::out_of_range: no such cell", "mpich-srun openmpi-mpiexec openmpi-srun"},
	{"free", "signal", "SIGABRT", "double free", "mpich-srun openmpi-mpiexec openmpi-srun"},
	{"abort", "mpi-abort", "", "code 3", "mpich-mpiexec mpich-srun openmpi-mpiexec openmpi-srun"},
	{"error", "mpi-abort", "", "MPI_Send", "mpich-mpiexec mpich-srun openmpi-mpiexec openmpi-srun"},
	{"exit", "exit", "", "status 5", ""},
	{"bounds", "exit", "", "bounds.f90:8", ""},
}

func TestRealFailures(t *testing.T) {
	for _, launcher := range lab.Launchers() {
		t.Run(launcher.Name, func(t *testing.T) {
			t.Parallel()
			l := lab.Use(t)
			cxx := l.Compile(lab.Program{Source: "testdata/fail.cc", MPI: launcher.MPI})
			fortran := l.Compile(lab.Program{Source: "testdata/bounds.f90", MPI: launcher.MPI, Flags: []string{"-fcheck=bounds"}})
			for _, f := range failures {
				// After a rank's plain exit, Hydra can leave the other ranks waiting for ever.
				if launcher.Name == "mpich-mpiexec" && f.kind == "exit" {
					continue
				}
				command := cxx + " " + f.how
				if f.how == "bounds" {
					command = fortran
				}
				script := strings.Replace(launcher.Command, "srun ", "srun --kill-on-bad-exit ", 1) + " " + command
				job := l.Submit(lab.User1, l.Dir(lab.User1), script, "--nodes=2", "--ntasks-per-node=2")
				job.Wait()
				output := job.Output()
				v := verdict(t, output)
				if slices.ContainsFunc(v.Ranks, func(r int) bool { return r != 2 }) || slices.Contains(v.Hosts, "n1") {
					t.Errorf("%s: blames a victim: %s\n%s", f.how, v.Summary, output)
				}
				// A victim's abort may hide an exit, and launchers may lose an MPI error's text.
				if f.how == "exit" && v.Kind == "unknown" || f.how == "error" && !strings.Contains(output, f.says) {
					continue
				}
				// Hydra can act on an abort before it has passed on the rank's last words.
				if f.how == "abort" && launcher.Name == "mpich-mpiexec" && !strings.Contains(output, "MPI_Abort") {
					continue
				}
				if v.Kind != f.kind || v.Signal != f.signal || !strings.Contains(v.Summary, f.says) ||
					strings.Contains(f.namedBy, launcher.Name) && len(v.Ranks) == 0 {
					t.Errorf("%s: got %s %s: %s\n%s", f.how, v.Kind, v.Signal, v.Summary, output)
				}
			}
		})
	}
}

func TestCancelled(t *testing.T) {
	t.Parallel()
	l := lab.Use(t)
	job := l.Submit(lab.User1, l.Dir(lab.User1), "srun --label sh -c 'echo started; exec sleep 600'", "--nodes=2")
	job.AwaitOutput("started")
	job.Cancel()
	job.Wait()
	if v := verdict(t, job.Output()); v.Kind != "cancelled" || len(v.Ranks)+len(v.Hosts) > 0 {
		t.Errorf("got %+v", v)
	}
}

func verdict(t *testing.T, output string) joblog.Verdict {
	t.Helper()
	var log joblog.Log
	if err := log.Scan(strings.NewReader(output)); err != nil {
		t.Fatal(err)
	}
	return log.Verdict()
}
