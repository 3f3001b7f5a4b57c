package scenarios_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/probe"
)

const extension = "../../internal/stack/python/testdata/solver.c"

// crashInExtension has rank 2 crash in a C extension while the others wait for it.
func (s stage) crashInExtension(prefix, flags string) *lab.TestJob {
	library := s.Compile(lab.Program{Source: extension, Flags: []string{"-shared", "-fPIC", "-I/usr/include/python3.11"}})
	return s.submit(`cp ` + library + ` solver.so; cat >app.py <<'END'
from mpi4py import MPI
import solver
def löse():
    solver.crash()
world = MPI.COMM_WORLD
if world.rank != 2:
    world.Sendrecv(bytearray(1), 2, 0, bytearray(1), 2, 0)
for sender in (0, 1, 3):
    world.Recv(bytearray(1), sender)
löse()
END
` + srun + prefix + lab.OpenMPI.Python + flags + " app.py")
}

func TestPythonCaller(t *testing.T) {
	for name, c := range map[string]struct {
		prefix, flags string
		fromOutput    bool
	}{
		"from the core":   {},
		"from the output": {"prlimit --core=0 ", " -X faulthandler", true},
	} {
		t.Run(name, func(t *testing.T) {
			s := parallel(t)
			job := s.crashInExtension(c.prefix, c.flags)
			caller := fmt.Sprintf("in pack (solver.c:%d), called from löse (app.py:4)", probe.Line(t, extension, "the fault"))
			report := s.raises(job, "", "rank 2 on n2 died of SIGSEGV", caller, "app.py:10", "MPI_Sendrecv", "(Python frames missing)")
			origin := report.Origin(t)
			if origin.Core == c.fromOutput || strings.Contains(report.Text, `"from_output": true`) != c.fromOutput {
				t.Errorf("the frames are not %s:\n%s", name, report.Text)
			}
			// The other ranks have only samples.
			var gaps []string
			for _, g := range report.Gaps {
				if strings.HasPrefix(g.Message, "Python frames") {
					gaps = append(gaps, g.Host)
				}
			}
			if strings.Join(gaps, " ") != "n1 n2" {
				t.Errorf("want one gap about Python frames for each node: %v", report.Gaps)
			}
			if tree := probe.Jobcrash(t, s.T, job, "show", job.ID); strings.Contains(tree, "_PyEval") {
				t.Errorf("the interpreter's frames are not folded:\n%s", tree)
			}
			s.says(job, []string{"show", "--full", job.ID}, "_PyEval_EvalFrameDefault", "löse")
			s.says(job, []string{"stacks", "--debug-dir", "/usr/lib/debug", job.ID}, "löse", "app.py:4")
			s.says(job, []string{"report", "--format", "md", job.ID}, "löse at app.py:4\n")
		})
	}
}
