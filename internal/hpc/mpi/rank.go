// Package mpi is what jobcrash knows of MPI libraries and their launchers, kept
// as tables. It never runs or loads any of them.
package mpi

import (
	"bytes"
	"cmp"
	"net/netip"
	"slices"
	"strconv"

	"github.com/jobcrash/jobcrash/archive"
)

// SlurmRankVariable is set in every task, whether or not it is part of an MPI launch.
const SlurmRankVariable = "SLURM_PROCID"

// A rankVariable is how one family of launchers numbers its ranks.
type rankVariable struct {
	rank, size string
	// only is a variable without which the row does not apply.
	only string
	// launch has others that the launcher sets, and that tell its ranks from those of an earlier one.
	launch []string
}

const hydraVariable = "MPI_LOCALRANKID"

// rankVariables is in order of trust: a launcher's proxy passes on the variables
// of whatever launched the proxy, so those that srun sets come last.
var rankVariables = []rankVariable{
	{rank: "OMPI_COMM_WORLD_RANK", size: "OMPI_COMM_WORLD_SIZE", launch: []string{"OMPI_COMM_WORLD_SIZE", "OMPI_FILE_LOCATION"}},
	{rank: "MV2_COMM_WORLD_RANK", size: "MV2_COMM_WORLD_SIZE", launch: []string{"MV2_COMM_WORLD_SIZE"}},
	// Told to use a port, Hydra sets PMI_ID, and a PMI_RANK beside it is the proxy's.
	{rank: "PMI_ID", only: hydraVariable, launch: []string{"PMI_PORT"}},
	{rank: "PMI_RANK", size: "PMI_SIZE", only: hydraVariable, launch: []string{hydraVariable, "MPI_LOCALNRANKS", "I_MPI_HYDRA_UUID"}},
	{rank: "PMIX_RANK", size: "SLURM_STEP_NUM_TASKS", launch: []string{"PMIX_NAMESPACE"}},
	{rank: "PMI_RANK", size: "PMI_SIZE", launch: []string{"PMI_JOBID", "PMI_FD"}},
	{rank: "PMI_ID", launch: []string{"PMI_PORT"}},
	{rank: SlurmRankVariable, size: "SLURM_STEP_NUM_TASKS"},
}

func (v rankVariable) read(getenv func(string) string) *archive.Rank {
	number, err := strconv.ParseUint(getenv(v.rank), 10, 31)
	if err != nil || v.only != "" && getenv(v.only) == "" {
		return nil
	}
	rank := &archive.Rank{Number: int(number), Variable: v.rank}
	if size, err := strconv.ParseUint(getenv(v.size), 10, 31); err == nil && size > number {
		rank.Size = int(size)
	}
	return rank
}

// Rank returns the rank that an environment claims, or nil.
func Rank(getenv func(string) string) *archive.Rank {
	return NewRank(getenv, func(string) string { return "" })
}

// NewRank returns the rank that a process was given and did not merely inherit, or nil.
// The second environment is the one from which it was started.
func NewRank(getenv, inherited func(string) string) *archive.Rank {
	isNew := func(name string) bool { return getenv(name) != "" && getenv(name) != inherited(name) }
	for _, v := range rankVariables {
		if rank := v.read(getenv); rank != nil && (isNew(v.rank) || slices.ContainsFunc(v.launch, isNew)) {
			return rank
		}
	}
	return nil
}

// TaskRank returns the number of the Slurm task that an environment belongs to, or nil.
func TaskRank(getenv func(string) string) *archive.Rank {
	return rankVariables[len(rankVariables)-1].read(getenv)
}

// FindRankVariable returns the most trusted rank variable in raw memory that holds an environment, or "".
func FindRankVariable(text []byte) string {
	for _, v := range rankVariables {
		if entry := []byte("\x00" + v.rank + "="); bytes.HasPrefix(text, entry[1:]) || bytes.Contains(text, entry) {
			return v.rank
		}
	}
	return ""
}

// Host returns the node on which an environment says that its process ran, or "".
func Host(getenv func(string) string) string {
	if getenv(hydraVariable) == "" {
		return getenv("SLURMD_NODENAME")
	}
	// Hydra gives every rank mpiexec's variables, Slurm's node name among them.
	host := cmp.Or(getenv("PMI_HOSTNAME"), getenv("MPIR_CVAR_CH3_INTERFACE_HOSTNAME"))
	if _, err := netip.ParseAddr(host); err == nil {
		return ""
	}
	return host
}

// WorkerVariable holds the rank that torchrun, DeepSpeed and the like give a worker.
// RestartVariable counts how often torchrun has started its workers anew.
const (
	WorkerVariable  = "RANK"
	RestartVariable = "TORCHELASTIC_RESTART_COUNT"
)

// WorkerRank returns the rank that an environment claims as a worker, or nil. The name RANK
// alone may mean anything, such as the rank of a matrix.
func WorkerRank(getenv func(string) string) *archive.Rank {
	value := getenv(WorkerVariable)
	if value == "" { // as for nearly every process, and an error takes memory
		return nil
	}
	number, err := strconv.ParseUint(value, 10, 31)
	if err != nil {
		return nil
	}
	size, err := strconv.ParseUint(getenv("WORLD_SIZE"), 10, 31)
	if err == nil && size > number {
		return &archive.Rank{Number: int(number), Size: int(size), Variable: WorkerVariable}
	} else if getenv("LOCAL_RANK") != "" {
		return &archive.Rank{Number: int(number), Variable: WorkerVariable}
	}
	return nil
}

// FindWorkerRank returns the value of RANK in raw memory that holds an environment, or "".
func FindWorkerRank(text []byte) string { return findValue(text, WorkerVariable, 16) }

// FindRankEnv returns the entries by which Rank and LaunchID go, from raw memory that holds an environment.
func FindRankEnv(text []byte) (env []string) {
	for _, v := range rankVariables {
		for _, name := range append([]string{v.rank, v.size}, v.launch...) {
			if value := findValue(text, name, 256); value != "" && !slices.Contains(env, name+"="+value) {
				env = append(env, name+"="+value)
			}
		}
	}
	return env
}

func findValue(text []byte, name string, limit int) string {
	entry := []byte("\x00" + name + "=")
	rest, found := bytes.CutPrefix(text, entry[1:])
	if !found {
		_, rest, _ = bytes.Cut(text, entry)
	}
	value, _, _ := bytes.Cut(rest[:min(len(rest), limit)], []byte{0})
	return string(value)
}
