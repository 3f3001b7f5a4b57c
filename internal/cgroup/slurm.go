//go:build linux

package cgroup

import (
	"path"
	"strconv"
	"strings"
)

// Step returns the group that Slurm made for the named step, if g is in it. Its
// parent is the job's, whose own name differs between releases.
func (g Group) Step(name string) (Group, bool) {
	i := strings.LastIndex(g.Path+"/", "/step_"+name+"/")
	if i <= 0 {
		return Group{}, false
	}
	g.Path = g.Path[:i] + "/step_" + name
	return g, true
}

// Outside returns the nearest place outside the job in which Slurm lets a
// process be, if g is in the named step of the job with that id.
func (g Group) Outside(job uint32, step string) (Group, bool) {
	if g.Unified() {
		// Only leaves may hold processes. Slurm keeps this one for starting steps.
		own, ok := g.Step(step)
		scope := own.At("../..")
		return scope.At("system"), ok && strings.HasSuffix(scope.Path, "slurmstepd.scope")
	}
	// The path is PREFIX/slurm/uid_N/job_N.
	before, _, ok := strings.Cut(g.Path+"/", "/job_"+strconv.FormatUint(uint64(job), 10)+"/")
	g.Path = before
	return g.At("../.."), ok && strings.HasPrefix(path.Base(before), "uid_")
}

// StepMemory returns the memory group that holds all tasks of the named step,
// given the groups of one of them.
func (gs Groups) StepMemory(step string) (Group, bool) {
	g, _ := gs.With("memory")
	g, ok := g.Step(step)
	if g.Unified() {
		g = g.At("user")
	}
	return g, ok
}
