package looks_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/probe"
)

func TestHeldRanksAreStillUntilTheirEnd(t *testing.T) {
	l := lookingOften(t)
	job, pids := start(l, lab.MPICH.UnderMpiexec(), "deadlock", 2)
	defer job.Cancel()
	for _, pid := range pids {
		awaitStill(l, job, pid, 2*time.Second)
	}
	if out := l.Run(lab.Root, "/", "gdb", "-nx", "-batch", "-iex", "set auto-solib-add off", "-p", fmt.Sprint(pids[0]), "-ex", "hbreak main", "-ex", "stepi"); out.Status != 0 ||
		strings.Contains(out.Stderr, "breakpoint") {
		t.Errorf("gdb could not attach and use a debug register: %+v", out)
	}
	job.Cancel()
	if s := lastSnapshots(t, l, job)[pids[1]]; s.Live || s.Moving || s.StillSince.IsZero() || s.Time.Sub(s.StillSince) < 2*time.Second {
		t.Errorf("rank 1 ended as %+v", s)
	}
}

// With no look, only the trail can tell a deadlock from an exchange whose message is on its way.
func TestCancelledExchangeWasMoving(t *testing.T) {
	l := lab.Use(t)
	for mode, moving := range map[string]bool{"counted": true, "deadlock": false} {
		job, pids := start(l, lab.OpenMPI.UnderSrun(), mode, 2)
		for range 4 { // each takes a tenth of a second of every rank's CPU time
			l.AwaitBlocked(pids...)
		}
		job.Cancel()
		last := lastSnapshots(t, l, job)
		if a, b := last[pids[0]], last[pids[1]]; (a.Moving || b.Moving) != moving || !moving && (a.StillSince.IsZero() || b.StillSince.IsZero()) {
			t.Errorf("%s: the ranks ended as %+v and %+v", mode, a, b)
		}
	}
}

func TestLookBeforeTheTimeLimit(t *testing.T) {
	lab.Long(t)
	l := lab.Use(t)
	l.SetConfig(l.Config() + "[recorder]\nlook_interval = '1000d'\n")
	job, pids := start(l, lab.MPICH.UnderMpiexec(), "compute", 2, "--time=1")
	last := lastSnapshots(t, l, job)
	if waiter, worker := last[pids[0]], last[pids[1]]; waiter.StillSince.IsZero() || waiter.Time.Sub(waiter.StillSince) < 10*time.Second || !worker.Moving {
		t.Errorf("the ranks ended as %+v and %+v", waiter, worker)
	}
	if r := probe.Show(t, l, job); r.Verdict.Kind != "timeout" || !strings.Contains(r.Text, `"deadlock": false`) {
		t.Errorf("wrong report:\n%s", r.Text)
	}
}
