package live_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/probe"
)

// A step crashes on the node that does not run the script, and the script goes on and succeeds.
func failedStep(s site) {
	job := s.submit("SLURM_CLUSTER_NAME=forged srun -N1 -n1 -w n2 "+probe.Serial(s.T)+"\n"+hold, "--nodes=2", "--job-name=tide")
	job.AwaitOutput("held")
	early := s.awaitShow(job)
	if origin := early.Origin(s.t); early.Verdict.Signal != "SIGSEGV" || origin.Host != "n2" || !origin.Calls("store") || !early.HasGap("when the job ends") {
		s.t.Errorf("the crash is not explained while the job runs:\n%s", early.Text)
	}
	s.wantText(probe.Jobcrash(s.t, s.T, job, "list"), "running")
	if _, err := os.Stat(job.Dir + "/core"); err != nil || strings.Contains(job.Output(), "jobcrash:") || s.calls(job.ID, "*") != nil {
		s.t.Errorf("the core was touched (%v), or someone was told too early:\n%s", err, job.Output())
	}
	s.release(job)
	probe.Jobcrash(s.t, s.T, job, "fetch", "--wait=3m", job.ID, "-o", "job.zip")
	s.settle(job)
	final := probe.Show(s.t, s.T, job, "job.zip")
	if !final.Origin(s.t).Core || final.HasGap("when the job ends") || len(final.Ranks) != 1 {
		s.t.Errorf("the final part has not replaced the interim one:\n%s", final.Text)
	}
	if out := s.Run(job.User, job.Dir, "jobcrash", "show", job.ID); out.Stderr != "" {
		s.t.Errorf("the parts are not one attempt: %s", out.Stderr)
	}
	told := s.onlyCall(job.ID, "failed")
	s.wantText(told.env, "JOBCRASH_CLUSTER=lab\n", "JOBCRASH_USER=user1\n", fmt.Sprintln("JOBCRASH_UID="+fmt.Sprint(job.User.UID)), "\nnobody\n")
	if told.Verdict.Summary != final.Verdict.Summary {
		s.t.Errorf("the command heard %q, and show says %q", told.Verdict.Summary, final.Verdict.Summary)
	}
}

func harmlessFailures(s site) {
	job := s.submit("if srun -N1 -n1 -w n2 grep -q absent /etc/passwd; then exit 1; fi\nsrun -N1 -n1 -w n1 false || true\n"+hold, "--nodes=2")
	job.AwaitOutput("held")
	s.examine(job, "failed", lab.Nodes...)
	s.wantNothing(job)
}

// examine runs the stage as the recorder would, since a test cannot wait for it to do nothing.
func (s site) examine(job *lab.TestJob, reason string, nodes ...string) {
	for _, node := range nodes {
		s.Shell(node, "jobcrash epilog-stage interim $1 $2 $3", lab.ConfigFile, lab.NodeSpool+"/job."+node+"."+job.ID, reason)
	}
}

// wantNothing releases a healthy job, and checks that it has raised nothing.
func (s site) wantNothing(job *lab.TestJob) {
	s.t.Helper()
	if out := s.Run(job.User, job.Dir, "jobcrash", "show", job.ID); out.Status != 1 {
		s.t.Errorf("show knows of a healthy job: %+v", out)
	}
	s.release(job)
	s.settle(job)
	if state := job.Wait().State; state != "COMPLETED" || strings.Contains(job.Output(), "jobcrash") || s.keys(job, "") != nil || s.calls(job.ID, "*") != nil {
		s.t.Errorf("the job is %s, the store holds %s, and the command ran %d times", state, s.keys(job, ""), len(s.calls(job.ID, "*")))
	}
}

// crashEndsJob has the origin on the second node, and the output on the first.
func crashEndsJob(s site) *lab.TestJob {
	job := s.submit(s.ranks(lab.MPICH.UnderMpiexec(), "crash"), "--nodes=2", "--ntasks-per-node=1")
	job.Wait()
	s.awaitProcesses(job.ID)
	return job
}

func wholeVerdictOnce(s site) {
	job := crashEndsJob(s)
	s.settle(job)
	if v := s.onlyCall(job.ID, "failed").Verdict; v.Signal != "SIGSEGV" || !slices.Equal(v.Ranks, []int{1}) || v.Summary != probe.Show(s.t, s.T, job).Verdict.Summary {
		s.t.Errorf("the command heard %+v", v)
	}
}

func TestOnS3(t *testing.T) {
	s := configure(t)
	s.run("failed step", func(s site) { lab.Long(s.t); failedStep(s) })
	s.run("failed step on one node", func(s site) {
		job := s.submit("srun python3 -c 'raise KeyError(\"depth\")'\n"+hold, "--array=7")
		job.AwaitOutput("held")
		s.wantText(s.awaitShow(job).Verdict.Summary, "KeyError")
		s.release(job)
		s.settle(job)
		s.wantText(s.onlyCall(job.ID+"_7", "failed").Verdict.Summary, "KeyError")
	})
	s.run("harmless failures", harmlessFailures)
	s.run("whole verdict once", wholeVerdictOnce)
	s.run("deadlock", func(s site) { deadlock(s, lab.OpenMPI.UnderMpiexec()) })
	s.run("slow rank", func(s site) { lab.Long(s.t); slowRank(s) })
	s.run("only another node sees the failure", func(s site) {
		lab.Long(s.t)
		job := s.submit("srun -N1 -n1 -w n2 sh -c '"+probe.Serial(s.T)+"; true'", "--nodes=2")
		s.settle(job)
		s.wantText(s.onlyCall(job.ID, "failed").Verdict.Summary, "SIGSEGV")
	})
}

// The epilog archives none of these, so the stage must not either, though it cannot see how the script ends.
func TestExpectedFailuresAreNotStored(t *testing.T) {
	lab.Long(t)
	s := configure(t)
	const raise, far = "python3 -c 'raise KeyError(1)'", "srun -N1 -n1 -w n2 "
	for name, script := range map[string]string{
		"answers":          "grep -q absent /etc/hosts\nsrun grep -q absent /etc/hosts\nsrun bash -c 'cd /; cmp -s /etc/hosts /etc/passwd'",
		"tested error":     raise + " || echo never mind\n" + far + raise + " || echo never mind",
		"in a script":      "echo \"until " + raise + "; do break; done; sleep 600\" >run.sh; bash run.sh & until grep -q Error slurm-*.out; do sleep 0.1; done",
		"retried":          "for try in 1 2; do " + far + "python3 -c \"1 / ($try - 1)\" && break; done",
		"saved status":     "for try in 1 2; do python3 -c \"1 / ($try - 1)\"\nrc=$?\n[ $rc -eq 0 ] && break; done",
		"during a retry":   "for try in 1 2; do python3 -c \"1 / ($try - 1); import os; os.system('" + strings.TrimSpace(hold) + "')\"\nrc=$?\n[ $rc -eq 0 ] && break; done",
		"at a prompt":      "srun -N1 -n1 bash <<'END'\n" + raise + "\n" + hold + "END",
		"sourced probe":    "echo \"if " + raise + "; then echo found; fi\" >probe.sh\n. ./probe.sh",
		"a task's child":   far + `python3 -c 'import os, subprocess; subprocess.run(["python3", "-c", "1 / 0"]); os.system("` + strings.TrimSpace(hold) + `")'`,
		"in a function":    "try() { \"$@\" || echo never mind; }\ntry " + far + "ls absent",
		"closed pipe":      "python3 -c 'while True: print(1)' | head -1",
		"ignored":          "ls absent\nmkdir .",
		"caught":           `python3 -c 'import subprocess, time; subprocess.run(["python3", "-c", "1 / 0"]); time.sleep(600)' & until grep -q Error slurm-*.out; do sleep 0.1; done`,
		"timeout":          "srun timeout 0.1 sleep 600",
		"beside a monitor": "srun --overlap sleep 600 &\nsrun --overlap false || true",
	} {
		s.run(name, func(s site) {
			job := s.submit(script+"\n"+hold, twoNodes...)
			job.AwaitOutput("held")
			// Only before a run of its own does the recorder save the processes that live.
			s.Run(job.User, job.Dir, "srun", "--jobid="+job.ID, "--overlap", "-N2", "grep", "-q", "absent", "/etc/hosts")
			for _, node := range lab.Nodes {
				s.Await("the recorder to run the stage", func() bool {
					_, err := os.Stat(s.Spool(node) + "/job." + node + "." + job.ID + "/interim")
					return err == nil
				})
			}
			s.examine(job, "failed", lab.Nodes...)
			s.wantNothing(job)
		})
	}
}

func TestFailuresThatAreStoredAtOnce(t *testing.T) {
	lab.Long(t)
	s := configure(t)
	for name, c := range map[string]struct{ script, says string }{
		"the script's own command":     {"python3 -c 'import time; time.sleep(1.5); {}[1]'", "KeyError"},
		"a step whose status is saved": {"srun -N1 -n1 -w n2 python3 -c '{}[1]'\nstatus=$?", "KeyError"},
		"a step's bare status":         {"srun -N1 -n1 -w n2 sh -c 'exit 3'", "3"},
		"a rank under mpiexec":         {s.ranks(lab.MPICH.UnderMpiexec(), "crash"), "rank 1 on n2 died of SIGSEGV"},
	} {
		s.run(name, func(s site) {
			job := s.submit(c.script+"\n"+hold, twoNodes...)
			s.Await("show to explain the job", func() bool { return strings.Contains(s.awaitShow(job).Verdict.Summary, c.says) })
			s.release(job)
			s.settle(job)
			s.wantText(probe.Show(s.t, s.T, job).Verdict.Summary, c.says)
			s.wantText(s.onlyCall(job.ID, "failed").Verdict.Summary, c.says)
		})
	}
}

func TestChoicesOfTheSite(t *testing.T) {
	lab.Long(t)
	for name, test := range map[string]struct{ table, script string }{
		"ignored kind": {"[capture]\nignore = ['signal']\n", "srun "},
		// The plugin goes by the step's variable, and so records the step.
		"excluded partition": {"[jobs]\npartitions = ['debug']\n", "srun env "},
		"opted out":          {"", "#!/bin/bash\n#SBATCH --jobcrash=off\nsrun --jobcrash=on "},
	} {
		t.Run(name, func(t *testing.T) {
			s := configure(t, "[recorder]", test.table+"[recorder]")
			if name == "excluded partition" {
				test.script = "SLURM_JOB_PARTITION=debug " + test.script
			}
			job := s.submit(test.script+probe.Serial(s.T)+" >/dev/null 2>&1\n"+hold, "--nodelist=n1")
			job.AwaitOutput("held")
			s.examine(job, "failed", "n1")
			s.wantNothing(job)
		})
	}
}

func TestChosenPartitionOfAHeterogeneousJob(t *testing.T) {
	lab.Long(t)
	s := configure(t, "[recorder]", "[jobs]\npartitions = ['main']\n[recorder]")
	job := s.submit("#!/bin/bash\n#SBATCH -w n1\n#SBATCH hetjob\n#SBATCH -w n2\nsrun --het-group=1 " + probe.Serial(s.T) + "\n" + hold)
	job.AwaitOutput("held")
	if r := s.awaitShow(job); r.Verdict.Signal != "SIGSEGV" {
		t.Errorf("the crash is not explained while the job runs:\n%s", r.Text)
	}
	s.release(job)
	s.Await("the command", func() bool { return s.calls(job.ID, "failed") != nil })
	s.awaitProcesses(fmt.Sprint(job.Records()[1].ID))
	s.settle(job)
	s.wantText(s.onlyCall(job.ID, "failed").Verdict.Summary, "SIGSEGV")
}

func TestFailureWhileTheStoreRefusesAll(t *testing.T) {
	lab.Long(t)
	s := configure(t, "s3://", "s3://no-such-")
	everywhere := crashEndsJob(s)
	// The script's node sees nothing of this crash, since the step succeeds.
	apart := s.submit("srun -N1 -n1 -w n2 sh -c '"+probe.Serial(s.T)+"; true'", "--nodes=2")
	apart.Wait()
	s.awaitProcesses(apart.ID)
	for _, job := range []*lab.TestJob{everywhere, apart} {
		if v := s.onlyCall(job.ID, "failed").Verdict; v.Summary == "" || job == apart && v.Signal != "SIGSEGV" {
			t.Errorf("the command heard %+v", v)
		}
	}
}

// The node that tells has not run the script, and reads the script's output only to judge.
func TestCommandHearsNoSecret(t *testing.T) {
	lab.Long(t)
	s := configure(t)
	job := s.submit(`export SITE_PASSWORD=hunter2hunter2
srun -N1 -n1 -w n2 /usr/bin/python3 -c 'import os; raise OSError("refused " + os.environ["SITE_PASSWORD"])'; true`, twoNodes...)
	s.settle(job)
	if told := s.onlyCall(job.ID, "failed"); !strings.Contains(told.Text, "refused") || strings.Contains(told.Text, "hunter2") {
		t.Errorf("the command heard:\n%s", told.Text)
	}
}

func TestCommandThatHangsIsKilled(t *testing.T) {
	lab.Long(t)
	s := configure(t, "'-c', ", "'-c', 'echo no answer; sleep 654', ", "[notify]", "[notify]\ntimeout = '1s'")
	job := s.submit("exit 3", "--nodelist=n1")
	s.settle(job)
	s.wantText(s.EpilogLog("n1"), "it took longer than notify.timeout, 1s no answer")
	s.wantText(probe.Show(t, s.T, job).Verdict.Summary, "3")
	s.Await("its child to end", func() bool {
		return !slices.ContainsFunc(s.Processes("n1"), func(p lab.Process) bool { return slices.Contains(p.Args, "654") })
	})
}
