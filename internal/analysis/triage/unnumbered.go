package triage

import (
	"fmt"
	"path"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
)

// lacksNumber reports whether an mpiexec or its proxy started r, which then failed or was
// killed before its environment was read. Only that could have said which rank it was.
func lacksNumber(r *Rank, parent *archive.Process) bool {
	return r.Process.Rank == nil && !r.HasEnv() && r.Role != RoleFinished && !mpi.IsRemoteShell(r.Program) &&
		parent != nil && r.Node.startsRanks(parent) && !mpi.IsSrun(programOf(parent))
}

// unnumberedGaps has a gap for each node, step and program with such ranks.
func unnumberedGaps(ranks []*Rank) []Gap {
	var all []Gap
	seen := map[Gap]bool{}
	for _, r := range ranks {
		if !r.unnumbered {
			continue
		}
		gap := Gap{Host: r.Host, Message: fmt.Sprintf(
			"%s ended before its rank number could be read; 'jobcrash stacks --step %s' shows it by pid", path.Base(r.Program), r.Step)}
		if !seen[gap] {
			all, seen[gap] = append(all, gap), true
		}
	}
	return all
}
