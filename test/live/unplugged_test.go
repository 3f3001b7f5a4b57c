package live_test

import (
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/probe"
)

// This test must come last. Once the nodes' boot ids differ, UCX no longer connects them over loopback.
func TestRebootEndsAJobThatTheStoreCallsRunning(t *testing.T) {
	lab.Long(t)
	s := configure(t)
	job := s.submit("srun "+probe.Serial(s.T)+"\n"+hold, "--nodelist=n2", "--no-requeue")
	job.AwaitOutput("held")
	s.awaitShow(job)
	s.must(s.KillNode("n2"))
	s.must(s.BootNode("n2"))
	s.Await("the node's last part", func() bool { return len(s.keys(job, "parts")) > 1 })
	if r := s.awaitShow(job); r.Verdict.Signal != "SIGSEGV" || strings.Contains(r.Text, `"running": true`) {
		t.Errorf("want the crash, of a job that has ended:\n%s", r.Text)
	}
}
