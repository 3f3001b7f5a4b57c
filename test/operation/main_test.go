// Package operation_test does to a cluster what its administrator, its users and
// its hardware do: roll out, set traps, run out of room and die.
package operation_test

import (
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/probe"
)

func TestMain(m *testing.M) { lab.Main(m, lab.Options{RiskOverwrite: true}) }

// crash submits a job that segfaults on n1.
func crash(l *lab.T, u lab.User, args ...string) *lab.TestJob {
	return l.Submit(u, l.Dir(u), "srun "+probe.Serial(l), append(args, "--nodelist=n1")...)
}

// hold is script text that waits until release is called.
const hold = "echo held; until [ -e $HOME/release.$SLURM_JOB_ID ]; do sleep 0.05; done\n"

func release(l *lab.T, job *lab.TestJob) { l.Run(job.User, "", "touch", "release."+job.ID) }

func wantWhole(t *testing.T, r *probe.Report) {
	t.Helper()
	if origin := r.Origin(t); !origin.Core || origin.Frames[0].Function != "store" || len(r.Gaps) > 0 {
		t.Errorf("something was lost:\n%s", r.Text)
	}
}

// wantStacksAlone checks that the stack is there, and that a gap explains the core.
func wantStacksAlone(t *testing.T, r *probe.Report, setting string) {
	t.Helper()
	if origin := r.Origin(t); origin.Core || origin.Frames[0].Function != "store" || !strings.Contains(r.Text, setting) {
		t.Errorf("want a stack, no core and a gap that names %s:\n%s", setting, r.Text)
	}
}

// breakStore makes the nodes' uploads fail at once, with these further settings.
func breakStore(l *lab.T, top, tables string) {
	l.SetConfig(top + strings.Replace(l.Config(), "s3://", "s3://no-such-", 1) + tables)
}

// awaitBacklog returns when n1's collector has given up sending the job.
func awaitBacklog(l *lab.T, job *lab.TestJob) {
	job.Wait()
	l.Await("the upload to fail", func() bool { return strings.Contains(l.EpilogLog("n1"), `try again" job=`+job.ID+" ") })
}
