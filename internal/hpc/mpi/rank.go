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
