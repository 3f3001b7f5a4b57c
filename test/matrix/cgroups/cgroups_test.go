// Package cgroups_test runs the matrix in the VM, on a stock kernel under each
// of Slurm's cgroup plugins.
package cgroups_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/matrix"
)

func TestMain(m *testing.M) {
	matrix.Sources = "../testdata"
	lab.Main(m, lab.Options{Cgroups: lab.CgroupsV2, SmallBinaries: true, RiskOverwrite: true, Long: true}, lab.Options{Cgroups: lab.CgroupsV1, SmallBinaries: true, RiskOverwrite: true, Long: true})
}

// few are the cases beside the OOM kill that make test-long runs, since emulation is slow.
var few = map[lab.Cgroups][]string{
	lab.CgroupsV2: {"deadlock-scancel", "abort-1"},
	lab.CgroupsV1: {"segv", "exit-3"},
}

func TestMatrix(t *testing.T) {
	mode, launchers := lab.Use(t).Options.Cgroups, lab.Launchers()
	cases := append([]matrix.Case{matrix.OutOfMemory}, matrix.Cases...)
	if matrix.Whole() {
		fmt.Printf("\nIn the VM, with cgroup %s:\n", mode)
	} else {
		cases = slices.DeleteFunc(cases, func(c matrix.Case) bool { return c.Memory == "" && !slices.Contains(few[mode], c.Name) })
		if mode == lab.CgroupsV1 {
			slices.Reverse(launchers) // so that the two modes cover all four
		}
	}
	matrix.Run(t, cases, launchers)
}
