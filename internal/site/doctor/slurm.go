package doctor

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"
)

func checkSlurm(_ context.Context, n *node) Result {
	if n.slurmErr != nil {
		return say(Fail, "%v", n.slurmErr).fix("put Slurm's commands on PATH, or name slurm.conf in SLURM_CONF")
	}
	source := cmp.Or(n.slurm.path, "the controller")
	if n.release == "" {
		return say(Warn, "configured by %s, but no Slurm command tells its version", source).fix("put Slurm's commands on PATH")
	}
	return say(Pass, "Slurm %s, configured by %s", n.release, source)
}

// slurmRelease asks the program that would load the plugin on such a node.
func slurmRelease(ctx context.Context, role string) string {
	programs := []string{"sbatch", "slurmd"}
	if role == Compute {
		// Of several Slurms, the one that is meant has its commands first on PATH.
		programs = []string{filepath.Join(findProgram("sbatch"), "../../sbin/slurmd"), "slurmd", "sbatch"}
	}
	for _, program := range programs {
		out, err := output(command(ctx, program, "-V"))
		if words := strings.Fields(out); err == nil && len(words) == 2 {
			return words[1]
		}
	}
	return ""
}
