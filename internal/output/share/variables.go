package share

import (
	"regexp"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/lazy"

	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
)

func names(patterns ...string) func() *regexp.Regexp {
	return lazy.Regexp("^(" + strings.Join(patterns, "|") + ")$")
}

// public are the variables of MPI libraries, fabrics, Slurm, torchrun and the loader. Slurm's
// are named one by one, since others hold accounts, comments and tokens.
var public = names(
	`(MPI|MPICH|MPIR_CVAR|MPIEXEC|HYDRA|I_MPI|MV2|MVP|OMPI|OPAL|ORTE|PRTE|PMIX?)_\w+`,
	`(UCX|UCC|FI|OFI|PSM[23]?|HCOLL|SHARP|MLX[45]|IBV|RDMAV|NCCL|RCCL|HWLOC)_\w+`,
	`ENVIRONMENT|SLURMD_NODENAME|SLURM_(JOB_?ID|STEP_?ID|PROCID|LOCALID|NODEID|GTIDS|NTASKS\w*|NPROCS|NNODES|TASKS_PER_NODE|MPI_TYPE|NETWORK)`,
	`SLURM_((JOB|STEP)_(NUM_NODES|NUM_TASKS|NODELIST|CPUS_PER_NODE|TASKS_PER_NODE)|(CPUS?|MEM|GPUS|PMIX?2?)_\w+|HINT|DISTRIBUTION)`,
	`SLURM_(KILL_BAD_EXIT|OVERLAP|OVERCOMMIT|EXACT|RESTART_COUNT|HET_SIZE|THREADS_PER_CORE)`,
	`(LOCAL_)?(RANK|WORLD_SIZE)|LOCAL_SIZE|MASTER_(ADDR|PORT)|TORCHELASTIC_RESTART_COUNT`,
	`OMP_\w+|(CUDA|ROCR|HIP)_VISIBLE_DEVICES|ZE_AFFINITY_MASK|LD_LIBRARY_PATH|LD_PRELOAD|LOADEDMODULES`,
)

// private are those among them that repeat arguments or other variables, or hold a key.
var private = names(
	`(?i)\w*(ARGV|ARGS|ENV_?LIST|_ENV|ENVARS?|EXPORT|TOKEN|SECRET|PASSW|CRED|AUTH|KEY|PRECONDITION_TRANSPORTS)\w*`,
)

// Variable reports whether a variable may leave the site, in a bug report or in
// an archive. The list holds all that a verdict reads.
func Variable(name string) bool { return public().MatchString(name) && !private().MatchString(name) }

// Variables remembers what Variable has said of each name.
type Variables map[string]bool

// Public is Variable, asked once a name.
func (v Variables) Public(name string) bool {
	if _, known := v[name]; !known {
		v[name] = Variable(name)
	}
	return v[name]
}

// launcherOptions say how ranks were started and placed, and take one value.
var launcherOptions = []string{
	"n", "np", "N", "c", "ppn", "npernode", "ntasks", "nodes", "ntasks-per-node", "cpus-per-task",
	"mpi", "bind-to", "map-by", "rank-by", "cpu-bind", "launcher", "bootstrap", "rmk", "iface",
}

// Arguments returns what may leave the site of a command: the program, and of a
// launcher the options that place ranks. Others may carry variables or data.
func Arguments(args []string) []string {
	if len(args) == 0 {
		return nil
	}
	// A program that sets its title has all of it in the first argument.
	program, _, _ := strings.Cut(args[0], " ")
	kept := []string{program}
	// What follows the first bare word may be the application's.
	options := mpi.IsLauncher(program)
	for i := 1; i < len(args); i++ {
		name, _, joined := strings.Cut(strings.TrimLeft(args[i], "-"), "=")
		options = options && strings.HasPrefix(args[i], "-")
		switch known := options && slices.Contains(launcherOptions, name); {
		case known && joined:
			kept = append(kept, args[i])
		case known && i+1 < len(args):
			kept = append(kept, args[i], args[i+1])
			i++
		case kept[len(kept)-1] != archive.LeftOut:
			kept = append(kept, archive.LeftOut)
		}
	}
	return kept
}
