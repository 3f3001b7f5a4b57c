//go:build linux && cgo

package main

import (
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jobcrash/jobcrash/internal/linux/procfs"
)

var resources = []struct {
	name   string
	number int
}{
	{"as", unix.RLIMIT_AS}, {"core", unix.RLIMIT_CORE}, {"cpu", unix.RLIMIT_CPU},
	{"data", unix.RLIMIT_DATA}, {"fsize", unix.RLIMIT_FSIZE}, {"memlock", unix.RLIMIT_MEMLOCK},
	{"nofile", unix.RLIMIT_NOFILE}, {"nproc", unix.RLIMIT_NPROC}, {"stack", unix.RLIMIT_STACK},
}

// requestedLimit returns slurmstepd's hard limit, and the soft limit that Slurm
// will ask for: the submitter's if it was propagated, or else slurmstepd's.
func requestedLimit(env []string, name string, resource int) (soft, hard uint64) {
	var own unix.Rlimit
	_ = unix.Getrlimit(resource, &own) // fails only for an unknown resource
	prefix := "SLURM_RLIMIT_" + strings.ToUpper(name) + "="
	for _, v := range env {
		if value, ok := strings.CutPrefix(v, prefix); ok {
			if n, err := strconv.ParseUint(strings.TrimPrefix(value, "U"), 10, 64); err == nil {
				return n, own.Max
			}
		}
	}
	return own.Cur, own.Max
}

// taskLimits returns the limits that the tasks will start with. coreLimit is
// the plugin's choice, or 0.
func taskLimits(env []string, coreLimit uint64) []procfs.Limit {
	limits := make([]procfs.Limit, 0, len(resources))
	for _, r := range resources {
		soft, hard := requestedLimit(env, r.name, r.number)
		if r.number == unix.RLIMIT_CORE && coreLimit != 0 {
			soft, hard = coreLimit, max(hard, coreLimit)
		}
		limits = append(limits, procfs.Limit{Name: r.name, Soft: min(soft, hard), Hard: hard})
	}
	return limits
}
