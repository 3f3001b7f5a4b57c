package operation_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/probe"
)

func wantUntouched(t *testing.T, l *lab.T, job *lab.TestJob) {
	t.Helper()
	probe.NotArchived(t, l, job)
	if cores, _ := filepath.Glob(job.Dir + "/core*"); len(cores) > 0 || strings.Contains(job.Output(), "jobcrash") {
		t.Errorf("cores %q, output %q", cores, job.Output())
	}
}

func TestJobsAreChosenByPartitionAccountAndUser(t *testing.T) {
	l := lab.Use(t)
	l.Shell("", "scontrol create PartitionName=trial Nodes=ALL")
	t.Cleanup(func() { l.Shell("", "scontrol delete PartitionName=trial") })
	l.SetConfig(l.Config() + "[jobs]\npartitions = ['tri*']\naccounts = ['!secret']\nusers = ['user1']\n")
	others := []*lab.TestJob{
		crash(l, lab.User1, "--export=ALL,SLURM_JOB_PARTITION=trial"),
		crash(l, lab.User1, "--partition=trial", "--account=secret"),
		crash(l, lab.User2, "--partition=trial"),
	}
	wantWhole(t, probe.Show(t, l, crash(l, lab.User1, "--partition=trial", "--account=open")))
	for _, job := range others {
		wantUntouched(t, l, job)
	}
}

func TestKindsOfFailureAreIgnored(t *testing.T) {
	l := lab.Use(t)
	l.SetConfig(l.Config() + "[capture]\nignore = ['exit', 'cancelled']\n")
	exited, cancelled := l.Submit(lab.User1, l.Dir(lab.User1), "exit 3"), l.Submit(lab.User1, l.Dir(lab.User1), hold)
	cancelled.AwaitOutput("held")
	cancelled.Cancel()
	wantWhole(t, probe.Show(t, l, crash(l, lab.User1)))
	wantUntouched(t, l, exited)
	wantUntouched(t, l, cancelled)

	l.SetConfig(l.Config() + "[capture]\nignore = ['signal']\n")
	wantUntouched(t, l, crash(l, lab.User1))
}

func TestStacksOnlyKeepsNoMemory(t *testing.T) {
	l := lab.Use(t)
	l.SetConfig(l.Config() + "[capture]\nstacks_only = true\n")
	job := l.Submit(lab.User1, l.Dir(lab.User1), "ulimit -c; ulimit -c unlimited; srun "+probe.Serial(l))
	wantStacksAlone(t, probe.Show(t, l, job), "capture.stacks_only")
	if !strings.HasPrefix(job.Output(), "0\n") {
		t.Errorf("the core limit was raised: %q", job.Output())
	}
	for _, key := range probe.Keys(t, l) {
		if rest, ok := strings.CutPrefix(key, fmt.Sprintf("lab/%d/%s/", job.User.UID, job.ID)); ok && !strings.HasPrefix(rest, "parts/") {
			t.Errorf("the store holds %s", key)
		}
	}
}

func TestAnArrayStoresAFewInFull(t *testing.T) {
	l := lab.Use(t)
	l.SetConfig(l.Config() + "[upload]\nfull_per_array = 2\n")
	job := l.Submit(lab.User1, l.Dir(lab.User1), "mkdir $SLURM_JOB_ID; cd $SLURM_JOB_ID; "+probe.Serial(l), "--array=1-6")
	full := 0
	for element := range 6 {
		if r := probe.Show(t, l, job, fmt.Sprint(job.ID, "_", element+1)); r.Origin(t).Core {
			full++
		} else {
			wantStacksAlone(t, r, "upload.full_per_array")
		}
	}
	// Elements that claim within the same second of the store's clock can all win.
	if full < 2 || full == 6 {
		t.Errorf("%d elements are stored in full", full)
	}
}

func TestOneFileTurnsEverythingOff(t *testing.T) {
	l := lab.Use(t)
	l.SetConfig(l.Config())
	running := l.Submit(lab.User1, l.Dir(lab.User1), hold+probe.Serial(l)+"; srun "+probe.Serial(l)+"; exit 3", "--nodelist=n1")
	running.AwaitOutput("held")
	off := filepath.Join(filepath.Dir(lab.ConfigFile), "jobcrash.off")
	if err := os.WriteFile(off, nil, 0o644); err != nil {
		t.Fatal(err)
	}
	defer l.Shell("", "rm $1", off)
	l.Await("the recorder to end", func() bool {
		return !strings.Contains(fmt.Sprint(l.Processes("n1")), "jobcrash record")
	})
	release(l, running)
	probe.NotArchived(t, l, running)
	if left, _ := filepath.Glob(running.Dir + "/core*"); len(left) > 0 {
		t.Errorf("the job kept the plugin's core limit, and wrote %q", left)
	}
	wantUntouched(t, l, crash(l, lab.User1))
}

func TestFailedJobsOutputEndsWithTheCommand(t *testing.T) {
	l := lab.Use(t)
	for _, script := range []string{"printf unfinished; exit 1", "srun -N1 -n1 -w n2 " + probe.Serial(l) + "; true"} {
		job := l.Submit(lab.User1, l.Dir(lab.User1), script, "--nodes=2")
		probe.Settle(l, job)
		if out := job.Output(); !strings.HasSuffix(out, "\njobcrash: to see why this job failed, run: jobcrash show "+job.ID+"\n") ||
			strings.Count(out, "jobcrash show") != 1 {
			t.Errorf("the output is %q", out)
		}
	}
	l.SetConfig(l.Config() + "[capture]\nnotice = false\n")
	job := l.Submit(lab.User1, l.Dir(lab.User1), "printf unfinished; exit 1")
	if probe.Show(t, l, job); job.Output() != "unfinished" {
		t.Errorf("the output is %q", job.Output())
	}
}
