package cores_test

import (
	"testing"

	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/probe"
)

func TestFilePatternWithSpecifiers(t *testing.T) {
	lab.Long(t)
	l := lab.Use(t)
	configure(l, "")
	dir := l.Dir(lab.User1)
	sysctl(t, "kernel.core_pattern", dir+"/%e.%h.%u.%p.%t")
	job := submit(l, "srun "+crasher(l)+" 4", "--ntasks=4")
	r := probe.Show(t, l, job)
	wantStacks(t, r, 4)
	wantOneGap(t, r, "capture.full_cores", "each of 2 processes")
	if full, slim := archivedCores(t, l, job, 4*mib); full != 2 || slim != 2 {
		t.Errorf("%d full and %d slim cores", full, slim)
	}
	if left := glob(t, dir, "*"); len(left) > 0 {
		t.Errorf("left behind: %q", left)
	}
}

// The stacks come last in a core, so here they are the recorder's.
func TestFileCutShortByAFullDisk(t *testing.T) {
	lab.Long(t)
	l := lab.Use(t)
	dir := l.Dir(lab.User1)
	smallDisk(t, l, dir, "size=1M,mode=1777")
	sysctl(t, "kernel.core_pattern", dir+"/core.%p")
	r := probe.Show(t, l, submit(l, "srun "+crasher(l)+" 4"))
	wantStacks(t, r, 1)
	wantOneGap(t, r, "", "the disk was full")
}

func TestOtherHandlerIsAGapOnlyAfterACrash(t *testing.T) {
	lab.Long(t)
	l := lab.Use(t)
	sysctl(t, "kernel.core_pattern", "|/bin/true")
	crashed, exited := submit(l, "srun "+crasher(l)+" 1"), submit(l, "exit 3")
	wantOneGap(t, probe.Show(t, l, crashed), "kernel.core_pattern", "another handler")
	if r := probe.Show(t, l, exited); r.HasGap("another handler") {
		t.Errorf("a gap without a crash: %+v", r.Gaps)
	}
}
