package matrix_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/matrix"
	"github.com/jobcrash/jobcrash/test/probe"
)

func TestMain(m *testing.M) { lab.Main(m, lab.Options{SmallBinaries: true, RiskOverwrite: true}) }

// Open MPI's idle ranks yield, so 64 of them can start on a small machine.
func TestBurst(t *testing.T) {
	l, c := lab.Use(t), matrix.Burst
	job := c.Start(t, l, lab.OpenMPI.UnderSrun())
	c.Check(t, l, job)

	probe.Jobcrash(t, l, job, "extract", job.ID, "out")
	files, err := filepath.Glob(filepath.Join(job.Dir, "out/nodes/*/rank*.stacks"))
	if len(files) != c.PerNode {
		t.Fatalf("%d ranks have stacks (%v)", len(files), err)
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if got := strings.Count(string(text), "rest_in_thread"); got != 3 {
			t.Errorf("%s has %d of the 3 other threads (%v)", filepath.Base(file), got, err)
		}
	}
}

func TestRepeats(t *testing.T) {
	launchers, repeats := lab.Launchers(), 20
	if !matrix.Whole() {
		// The launcher under which an origin dies like its victims, and not first.
		launchers, repeats = []lab.Launcher{lab.MPICH.UnderMpiexec()}, 1
	}
	for _, c := range matrix.Cases {
		if !c.Racy {
			continue
		}
		for _, launcher := range launchers {
			for i := range repeats {
				t.Run(fmt.Sprintf("%s/%s/%d", c.Name, launcher.Name, i), func(t *testing.T) {
					t.Parallel()
					l := lab.Use(t)
					c.Check(t, l, c.Start(t, l, launcher))
				})
			}
		}
	}
}

// Hydra at times ends before it has passed on the error's text.
func TestErrorWithoutItsText(t *testing.T) {
	l := lab.Use(t)
	c := matrix.Cases[slices.IndexFunc(matrix.Cases, func(c matrix.Case) bool { return c.Name == "mpi-error" })]
	c.Script = "%s %s 2>/dev/null"
	c.Check(t, l, c.Start(t, l, lab.MPICH.UnderMpiexec()))
}

// TestMatrix is last, so that its table ends the output.
func TestMatrix(t *testing.T) {
	launchers := lab.Launchers()
	if matrix.Whole() {
		launchers = append(launchers, lab.CondaLaunchers()...)
	}
	matrix.Run(t, matrix.Cases, launchers)
}
