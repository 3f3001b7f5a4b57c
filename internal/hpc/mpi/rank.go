// Package mpi is what jobcrash knows of MPI libraries and their launchers, kept
// as tables. It never runs or loads any of them.
package mpi

import (
	"bytes"
	"cmp"
	"net/netip"
	"strconv"

	"github.com/jobcrash/jobcrash/archive"
)

// SlurmRankVariable is set in every task, whether or not it is part of an MPI launch.
const SlurmRankVariable = "SLURM_PROCID"

// rankVariables is in order of trust: a launcher's proxy passes on the variables
// of whatever launched the proxy, so Slurm's own come last.
var rankVariables = []struct {
	rank  string
	sizes []string
}{
	{"OMPI_COMM_WORLD_RANK", []string{"OMPI_COMM_WORLD_SIZE"}},
	{"MV2_COMM_WORLD_RANK", []string{"MV2_COMM_WORLD_SIZE"}},
	{"PMIX_RANK", []string{"SLURM_STEP_NUM_TASKS"}},
	{"PMI_RANK", []string{"PMI_SIZE"}},
	{"PMI_ID", nil},
	{SlurmRankVariable, []string{"SLURM_STEP_NUM_TASKS"}},
}

// Rank returns the rank that an environment claims, or nil.
func Rank(getenv func(string) string) *archive.Rank {
	for _, v := range rankVariables {
		number, err := strconv.ParseUint(getenv(v.rank), 10, 31)
		if err != nil {
			continue
		}
		rank := &archive.Rank{Number: int(number), Variable: v.rank}
		for _, name := range v.sizes {
			if size, err := strconv.ParseUint(getenv(name), 10, 31); err == nil && size > number {
				rank.Size = int(size)
			}
		}
		return rank
	}
	return nil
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
	if getenv("MPI_LOCALRANKID") == "" {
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
	number, err := strconv.ParseUint(getenv(WorkerVariable), 10, 31)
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
func FindWorkerRank(text []byte) string {
	entry := []byte("\x00" + WorkerVariable + "=")
	rest, found := bytes.CutPrefix(text, entry[1:])
	if !found {
		_, rest, _ = bytes.Cut(text, entry)
	}
	value, _, _ := bytes.Cut(rest[:min(len(rest), 16)], []byte{0})
	return string(value)
}
