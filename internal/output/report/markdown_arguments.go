package report

import (
	"slices"

	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/hpc/shell"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
)

// commandBytes is the most that is shown of one command.
const commandBytes = 2500

// writeArguments gives each command once, the origins' first. Their secrets were hidden as the job was read.
func writeArguments(s *section, r *analysis.Report) {
	command := func(k *launch.Rank) string { return shell.Quote(k.Process().Args...) }
	groups := lists.GroupBy(lists.Where(subject(r), func(k *launch.Rank) bool { return len(k.Process().Args) > 0 }), command)
	hasOrigin := func(ranks []*launch.Rank) bool {
		return slices.ContainsFunc(ranks, func(k *launch.Rank) bool { return k.Role == launch.RoleOrigin })
	}
	write := func(who, command string) {
		s.add("\n%s:", who)
		s.block([]string{clip(command, commandBytes)})
	}
	for _, origins := range []bool{true, false} {
		for _, same := range groups {
			if hasOrigin(same) == origins {
				write(describeRanks(same), command(same[0]))
			}
		}
	}
	for _, n := range r.Nodes {
		// The first word is the path of Slurm's copy of the script.
		if step := n.StepByID(slurm.BatchStep); step != nil && len(step.Args) > 1 {
			write("The script's", shell.Quote(step.Args[1:]...))
			return
		}
	}
	if len(groups) == 0 {
		s.add("None were recorded.")
	}
}
