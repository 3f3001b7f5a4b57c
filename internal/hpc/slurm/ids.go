// Package slurm knows how Slurm names jobs, steps, hosts and output files.
// It also asks scontrol about a job, and parses the answer.
package slurm

import (
	"fmt"
	"strconv"

	"github.com/jobcrash/jobcrash/internal/base/lazy"
)

// The steps that have names.
const (
	BatchStep       = "batch"
	ExternStep      = "extern"
	InteractiveStep = "interactive"
)

// StepName returns a step id as Slurm prints it.
func StepName(id uint32) string {
	switch id {
	case 0xfffffffa:
		return InteractiveStep
	case 0xfffffffb:
		return BatchStep
	case 0xfffffffc:
		return ExternStep
	}
	return strconv.FormatUint(uint64(id), 10)
}

// ArrayAlias returns the name of an array element, or "" for the values that
// Slurm gives a job outside an array.
func ArrayAlias(job, task uint32) string {
	const noValue = 0xfffffffe
	if job == 0 || job >= noValue || task >= noValue {
		return ""
	}
	return fmt.Sprintf("%d_%d", job, task)
}

// HetAlias returns the name of a component of a heterogeneous job, or "" for a
// leader of 0. Slurm numbers the components on from their leader.
func HetAlias(leader, job uint32) string {
	if leader == 0 || job < leader {
		return ""
	}
	return fmt.Sprintf("%d+%d", leader, job-leader)
}

// JobName is a job id as Slurm prints it: 123, 123_4 or 123+1.
type JobName struct {
	Base      uint32
	Separator string // "", "_" or "+"
	Index     uint32
}

var jobNamePattern = lazy.Regexp(`^(\d+)(?:([_+])(\d+))?$`)

// ParseJobName reads a JobName.
func ParseJobName(text string) (JobName, bool) {
	m := jobNamePattern().FindStringSubmatch(text)
	if m == nil {
		return JobName{}, false
	}
	base, baseErr := strconv.ParseUint(m[1], 10, 32)
	index, indexErr := strconv.ParseUint("0"+m[3], 10, 32)
	return JobName{Base: uint32(base), Separator: m[2], Index: uint32(index)}, baseErr == nil && indexErr == nil
}

func (n JobName) String() string {
	if n.Separator == "" {
		return strconv.FormatUint(uint64(n.Base), 10)
	}
	return fmt.Sprintf("%d%s%d", n.Base, n.Separator, n.Index)
}

// OutOfMemoryStatus is the wait status that Slurm reports for a step in which the
// OOM killer struck.
const OutOfMemoryStatus = 253

// IsScriptStatus reports whether a job's status can be taken for its script's. The
// controller writes 1, which reads as SIGHUP, or a value that no wait gives when
// it fails a job itself, as for a lost node.
func IsScriptStatus(status uint32) bool { return status > 1 && status <= 0xffff }
