//go:build linux && cgo

package main

import (
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jobcrash/jobcrash/internal/capture/journal"
	"github.com/jobcrash/jobcrash/internal/linux/procfs"
)

// requestedLimit returns slurmstepd's hard limit, and the soft limit that Slurm
// will ask for: the submitter's if it was propagated, or else slurmstepd's.
func requestedLimit(env journal.Strings, name string, resource int) (soft, hard uint64) {
	var own unix.Rlimit
	_ = unix.Getrlimit(resource, &own) // fails only for an unknown resource
	value := env.Get("SLURM_RLIMIT_" + strings.ToUpper(name))
	if n, err := strconv.ParseUint(strings.TrimPrefix(value, "U"), 10, 64); err == nil {
		return n, own.Max
	}
	return own.Cur, own.Max
}

// taskLimits returns the limits that the tasks will start with. coreLimit is
// the plugin's choice, or 0.
func taskLimits(env []string, coreLimit uint64) []procfs.Limit {
	limits := make([]procfs.Limit, 0, len(procfs.Resources))
	for _, r := range procfs.Resources {
		soft, hard := requestedLimit(env, r.Name, r.Number)
		if r.Number == unix.RLIMIT_CORE && coreLimit != 0 {
			soft, hard = coreLimit, max(hard, coreLimit)
		}
		limits = append(limits, procfs.Limit{Name: r.Name, Soft: min(soft, hard), Hard: hard})
	}
	return limits
}
