//go:build linux

package run

import (
	"cmp"
	"os"
	"slices"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/signals"
	"github.com/jobcrash/jobcrash/internal/capture/journal"
	"github.com/jobcrash/jobcrash/internal/capture/observation"
	"github.com/jobcrash/jobcrash/internal/linux/cgroup"
)

// stepMemory tells a kill for memory from any other SIGKILL, by the counter of Slurm's
// cgroup. Any other cgroup may be shared, so that its counter proves nothing.
type stepMemory struct {
	group   *cgroup.Group
	earlier int // kills before the run
}

func findStepMemory() stepMemory {
	if os.Getenv("SLURM_JOB_ID") == "" {
		return stepMemory{}
	}
	if g := cgroup.StepMemory(os.Getpid(), cmp.Or(slurmStep(), "batch")); g != nil {
		return stepMemory{g, g.OOMKills()}
	}
	return stepMemory{}
}

// read counts no kill unless one of the run's own processes may have been its victim.
func (m stepMemory) read(processes []*observation.Process) journal.Memory {
	if m.group == nil || !slices.ContainsFunc(processes, func(p *observation.Process) bool {
		return p.Status != nil && archive.Status(*p.Status).Signal() == signals.KILL
	}) {
		return journal.Memory{}
	}
	return journal.Memory{OOMKills: max(m.group.OOMKills()-m.earlier, 0), MemoryLimit: m.group.MemoryLimit()}
}
