package cgroups_test

import (
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/probe"
)

func TestRunKnowsAKillForMemory(t *testing.T) {
	l := lab.Use(t)
	// tail keeps a line that never ends.
	job := l.Submit(lab.User1, l.Dir(lab.User1), `jobcrash run -- tail /dev/zero 2>&1 | sed 's/^/first: /'
		jobcrash run -- sh -c 'kill -KILL $$' 2>&1 | sed 's/^/second: /'`, "--mem=300M", "--jobcrash=off")
	job.Wait()
	first, second, _ := strings.Cut(job.Output(), "second: ")
	if !strings.Contains(first, "ran out of memory") || !strings.Contains(second, "SIGKILL") || strings.Contains(second, "ran out of memory") {
		t.Errorf("wrong verdicts:\n%s", job.Output())
	}
}

func TestKillForMemoryWithoutMPI(t *testing.T) {
	l := lab.Use(t)
	job := l.Submit(lab.User1, l.Dir(lab.User1), "tail /dev/zero", "--mem=300M", "--nodelist=n1")
	if r := probe.Show(t, l, job); r.Verdict.Kind != "oom" || len(r.Origin(t).Frames) == 0 {
		t.Errorf("wrong report:\n%s", r.Text)
	}
}
