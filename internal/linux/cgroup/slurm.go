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
	for ; len(g.Path) > 1; g = g.At("..") {
		// A component of a heterogeneous step is in step_0+1.
		if base, _, _ := strings.Cut(path.Base(g.Path), "+"); base == "step_"+name {
			return g, path.Dir(g.Path) != "/"
		}
	}
	return Group{}, false
}

// SLUID returns the name of the job's group where that is not job_ID, as under
// cgroup v2 from Slurm 26.05, given the groups of the named step's slurmstepd.
func (gs Groups) SLUID(step string) string {
	for _, g := range gs {
		if own, ok := g.Step(step); ok && g.Unified() {
			if name := path.Base(path.Dir(own.Path)); !strings.HasPrefix(name, "job_") {
				return name
			}
		}
	}
	return ""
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
// given one of its processes. It returns nil if Slurm has made none.
func StepMemory(pid int, step string) *Group {
	groups, _ := Of(pid) // without them there is no such group
	g, _ := groups.With("memory")
	g, ok := g.Step(step)
	if !ok {
		return nil
	} else if g.Unified() {
		g = g.At("user")
	}
	return &g
}
