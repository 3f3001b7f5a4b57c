// Package overhead_test measures what jobcrash costs a job that succeeds.
package overhead_test

import (
	"os"
	"testing"

	"github.com/jobcrash/jobcrash/test/lab"
)

// OVERHEAD_VM=1 measures on a stock kernel, which has kprobes, with Slurm's cgroup v2 plugin.
func TestMain(m *testing.M) {
	if os.Getenv("OVERHEAD_VM") != "" {
		lab.Main(m, lab.Options{Cgroups: lab.CgroupsV2})
	}
	lab.Main(m, lab.Options{})
}

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
