package e2e_test

import (
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/probe"
)

func TestArrayElementsResolve(t *testing.T) {
	t.Parallel()
	l := lab.Use(t)
	job := l.Submit(lab.User1, l.Dir(lab.User1), "exit $((SLURM_ARRAY_TASK_ID == 2 ? 0 : 40 + SLURM_ARRAY_TASK_ID))", "--array=1-3")
	for _, element := range []string{"1", "3"} {
		r := probe.Show(t, l, job, job.ID+"_"+element)
		if r.Job.Alias != job.ID+"_"+element || !strings.Contains(r.Verdict.Summary, "status 4"+element) {
			t.Errorf("element %s:\n%s", element, r.Text)
		}
	}
	wantText(t, "show", l.Run(job.User, job.Dir, "jobcrash", "show", job.ID+"_2").Stderr, "not in the store")
}

func TestHeterogeneousComponentsResolve(t *testing.T) {
	l := lab.Use(t)
	job := l.Submit(lab.User1, l.Dir(lab.User1), "srun --het-group=0 true : --het-group=1 "+probe.Serial(l),
		"--nodelist=n1", ":", "--nodelist=n2")
	for _, name := range []string{job.ID + "+1", job.ID} {
		if origin := probe.Show(t, l, job, name).Origin(t); origin.Host != "n2" || origin.Rank != 1 || !origin.Core {
			t.Errorf("%s: the origin is %+v", name, origin)
		}
	}
	if r := probe.Show(t, l, job, job.ID+"+0"); r.Job.Alias != job.ID+"+0" || strings.Contains(r.Text, `"host": "n2"`) {
		t.Errorf("the first component:\n%s", r.Text)
	}
}

func TestRequeuedJobKeepsItsAttemptsApart(t *testing.T) {
	t.Parallel()
	l := lab.Use(t)
	job := l.Submit(lab.User1, l.Dir(lab.User1),
		`[ -n "$SLURM_RESTART_COUNT" ] && exit 9; ulimit -c unlimited; `+probe.Serial(l)+"; echo crashed; sleep 600", "--requeue")
	job.AwaitOutput("crashed")
	job.Requeue()
	// The first attempt's core is still in the directory when the second ends.
	if r := probe.Show(t, l, job); r.Verdict.Kind != "exit" || strings.Contains(r.Text, `"core": true`) {
		t.Errorf("the latest attempt:\n%s", r.Text)
	}
	if r := probe.Show(t, l, job, job.ID, "--attempt=1"); !strings.Contains(r.Text, `"core": true`) {
		t.Errorf("the first attempt:\n%s", r.Text)
	}
}
