package run_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/matrix"
)

// cases are all of them, or those that CI has time for.
func cases(output string, share ...string) (chosen []matrix.Case) {
	for _, c := range matrix.Cases {
		if c.Output = output; matrix.Whole() || slices.Contains(share, c.Name) {
			chosen = append(chosen, c)
		}
	}
	return chosen
}

func TestMatrixUnderTheLauncher(t *testing.T) {
	t.Parallel()
	launchers := lab.Launchers()
	for i := range launchers {
		launchers[i].Command += " jobcrash run -o ranks --"
	}
	matrix.Run(t, cases("ranks", "abort-1", "segv", "exit-0", "deadlock-scancel", "handler-exit", "success"), launchers)
}

func TestMatrixAroundTheLauncher(t *testing.T) {
	t.Parallel()
	var launchers []lab.Launcher
	for _, m := range lab.MPIs {
		launcher := m.UnderMpiexec()
		launcher.Command = strings.Replace(launcher.Command, m.Mpiexec, "jobcrash run -o job.zip -- "+m.Mpiexec, 1)
		launchers = append(launchers, launcher)
	}
	oneNode := cases("job.zip", "abort-0", "thread", "assert", "recursion", "untidy-success")
	for i, c := range oneNode {
		oneNode[i] = c.OnOneNode()
	}
	matrix.Run(t, oneNode, launchers)
}
