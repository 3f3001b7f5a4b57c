package launch_test

import (
	"slices"
	"testing"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
)

// Intel's proxy runs "sh -c", which inherits the proxy's task number.
func TestAProxysHelperIsNoRank(t *testing.T) {
	for _, status := range []archive.Status{0, 1 << 8, 9} {
		process := func(pid, parent int, program, variable string, rank int) archive.Process {
			return archive.Process{
				PID: pid, Parent: parent, Step: "0", Executable: program, Modules: archive.None,
				Rank: &archive.Rank{Number: rank, Variable: variable}, Exit: &archive.Exit{Status: status},
			}
		}
		job := launch.NewJob([]*archive.Part{{Processes: []archive.Process{
			process(10, 1, "/bin/hydra_pmi_proxy", "SLURM_PROCID", 1),
			process(11, 10, "/bin/sh", "SLURM_PROCID", 1),
			process(12, 10, "/app", "PMI_RANK", 2),
		}}})
		if got := launch.Numbers(job.Listed(nil)); !slices.Equal(got, []int{2}) {
			t.Errorf("with status %d the ranks are %v, want [2]", status, got)
		}
	}
}
