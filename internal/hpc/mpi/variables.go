package mpi

import (
	"regexp"
	"strings"

	"github.com/jobcrash/jobcrash/internal/base/lazy"
)

func names(patterns ...string) func() *regexp.Regexp {
	return lazy.Regexp("^(" + strings.Join(patterns, "|") + ")$")
}

// perRun are the variables that name a process, a place or a moment.
var perRun = names(
	`_|SHLVL|HOSTNAME|OLDPWD|SSH_\w+|XDG_SESSION_\w+|((LOCAL|GROUP|ROLE|CROSS|NODE)_)?RANK|MASTER_(ADDR|PORT)|TORCHELASTIC_(ERROR_FILE|RUN_ID)`,
	`SLURMD_\w+|SLURM_(JOB_?ID|STEP_?ID|PROCID|LOCALID|NODEID|GTIDS|TASK_PID|TOPOLOGY_ADDR|SUBMIT_HOST|JOB_SLUID)`,
	`SLURM_(\w*NODELIST|\w+_PORT|\w+_TIME|LAUNCH_NODE_IPADDR|SRUN_COMM_HOST|CPU_BIND(_LIST)?|ARRAY_JOB_ID|PMI\w+)`,
	`PMI_(RANK|ID|FD|PORT|JOBID|HOSTNAME|KVSNAME)|MPI_LOCALRANKID|MPIR_CVAR_CH3_INTERFACE_HOSTNAME|HYDI_\w+|HYDRA_BSTRAP_\w+`,
	`PMIX_(RANK|ID|NAMESPACE|HOSTNAME|SERVER_\w+|SYSTEM_TMPDIR|DSTORE_\w+)`,
	`(OMPI|MV2)_COMM_WORLD_(LOCAL_|NODE_)?RANK|OMPI_FILE_LOCATION|OMPI_MCA_(ess|orte)\w*|PRTE_\w+`,
	`I_MPI_(PIN_INFO|PIN_MAPPING|INFO_\w+|HYDRA_UUID)`,
)

// perRank are those that launchers also hand out unevenly: Open MPI's first
// node inherits the script's environment, and the others a step's.
var perRank = names(
	`S(LURM|RUN|BATCH)_\w+|PMIX?_\w+|OMPI_[A-LN-Z]\w+|OMPI_MCA_(mpi_oversubscribe|pmix|plm\w*|shmem_RUNTIME_QUERY_hint)`,
	`MPI_LOCALNRANKS|MV2_COMM_WORLD_LOCAL_SIZE|ENVIRONMENT|TMPDIR|(CUDA|ROCR|HIP)_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL|ZE_AFFINITY_MASK`,
)

// DiffersByRun reports whether a variable differs between two runs of one job.
func DiffersByRun(name string) bool { return perRun().MatchString(name) }

// DiffersByRank reports whether a variable differs between the ranks of a sound job.
func DiffersByRank(name string) bool {
	return perRun().MatchString(name) || perRank().MatchString(name)
}
