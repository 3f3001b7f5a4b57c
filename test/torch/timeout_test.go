package torch_test

import (
	"testing"

	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/probe"
)

// The waiters raise an exception and end first, and torchrun calls one of them the root cause.
func TestWaitersThatGiveUp(t *testing.T) {
	for name, c := range map[string]struct {
		script  string
		workers int
		call    string
	}{
		"gloo":      {onOneNode + "all_reduce", 3, "all_reduce"},
		"monitored": {onOneNode + "monitored_barrier", 3, "monitored_barrier"},
		"srun":      {"export SLURM_WAIT=5\n" + bySrun + "all_reduce", 4, "all_reduce"},
	} {
		t.Run(name, func(t *testing.T) {
			lab.Long(t)
			s := parallel(t)
			job := s.submit("export GIVE_UP=5\n" + c.script)
			pids := s.awaitHang(c.workers)
			s.blamesRank1(probe.Show(t, s.T, job), "exit", pids, "never reached", c.call, s.sleeper())
		})
	}
}
