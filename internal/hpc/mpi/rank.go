// Package mpi is what jobcrash knows of MPI libraries and their launchers, kept
// as tables. It never runs or loads any of them.
package mpi

import (
	"cmp"
	"net/netip"
	"strconv"

	"github.com/jobcrash/jobcrash/archive"
)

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
	{"SLURM_PROCID", []string{"SLURM_STEP_NUM_TASKS"}},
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
