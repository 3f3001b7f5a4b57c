package run_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/probe"
)

func startSteps(s shell, launcher lab.Launcher, odd int) *lab.TestJob {
	program := s.Compile(lab.Program{Source: "testdata/steps.c", MPI: launcher.MPI, Flags: []string{"-O2", "-fno-inline", "-fno-optimize-sibling-calls"}})
	job := s.Submit(lab.User1, s.dir, fmt.Sprint(launcher.Command, " ", program, " ", odd), "--nodes=2", "--ntasks-per-node=2")
	for rank := range 4 {
		job.AwaitOutput(fmt.Sprintf("rank %d is going", rank))
	}
	return job
}

func TestSnapshotOfADeadlock(t *testing.T) {
	t.Parallel()
	for _, launcher := range []lab.Launcher{lab.MPICH.UnderMpiexec(), lab.OpenMPI.UnderSrun()} {
		t.Run(launcher.Name, func(t *testing.T) {
			s := newShell(t)
			job := startSteps(s, launcher, 2)
			defer job.Cancel()
			line := probe.Line(t, "testdata/steps.c", "ODD")
			s.want("jobcrash snapshot -o s.zip "+job.ID, 0, "is deadlocked", "have not moved", "The other 3 ranks wait for it in MPI_Allreduce",
				fmt.Sprintf("rank 2  MPI_Recv from any rank, tag 7  wait_for_nobody (steps.c:%d)", line))
			r := s.show("s.zip")
			if !slices.Equal(r.Verdict.Ranks, []int{2}) || len(r.Ranks) != 4 || strings.Count(r.Text, `"progress": "stuck"`) != 4 || len(r.Gaps) > 0 {
				t.Errorf("wrong report:\n%s", r.Text)
			}
			s.want("jobcrash debug s.zip -- -batch -ex bt", 0, fmt.Sprint("steps.c:", line))
			if state := job.Records()[0].State; state != "RUNNING" {
				t.Errorf("the job is %s", state)
			}
		})
	}
}

func TestSnapshotLeavesAHealthyJobAlone(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	job := startSteps(s, lab.OpenMPI.UnderMpiexec(), -1)
	r := probe.Parse(t, s.want("jobcrash snapshot --json --interval=1s -o s.zip "+job.ID, 0).Stdout)
	probe.Record(t, s.T, lab.User1, s.dir, "s.zip")
	if r.Verdict.Kind != "none" || len(r.Verdict.Ranks) > 0 || len(r.Ranks) != 4 || !strings.Contains(r.Verdict.Summary, "making progress") {
		t.Errorf("wrong report:\n%s", r.Text)
	}
	if out := s.Run(lab.User2, "/", "jobcrash", "snapshot", job.ID); out.Status != 1 || !strings.Contains(out.Stderr, "belongs to user1") {
		t.Errorf("another user got %+v", out)
	}
	// Killed at any point, it leaves nothing stopped, or the job would never end.
	s.want(fmt.Sprintf(`for i in {1..12}; do TMPDIR=. timeout -s KILL 0.$((RANDOM %% 3))5 jobcrash snapshot --samples=100 --interval=0 --pid %d; done; touch stop`,
		r.Ranks[0].PID), 0)
	if end := job.Wait(); end.State != "COMPLETED" || strings.Count(job.Output(), "had 0 wrong sums") != 4 {
		t.Errorf("the job ended as %+v", end)
	}
	s.want("jobcrash snapshot "+job.ID, 1, "has finished (COMPLETED)")
}

func TestAnotherSnapshotIsNoRank(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	job := s.Submit(lab.User1, s.dir, `srun sh -c 'echo rank $SLURM_PROCID is going; exec sleep 600'`, "--nodes=2")
	defer job.Cancel()
	job.AwaitOutput("rank 0 is going")
	job.AwaitOutput("rank 1 is going")
	out := s.want(await+`jobcrash snapshot --interval=3601s `+job.ID+` >/dev/null 2>&1 &
		await '[ $(grep -lasP "^[^\0]*/jobcrash\0snapshot-stage\0.*3601" /proc/[0-9]*/cmdline | wc -l) -ge 2 ]'
		jobcrash snapshot --json `+job.ID+`; s=$?; kill $!; wait; exit $s`, 0)
	if r := probe.Parse(t, out.Stdout); strings.Contains(r.Text, "bin/jobcrash") || !strings.Contains(r.Text, "bin/sleep") {
		t.Errorf("wrong report:\n%s", r.Text)
	}
}

func TestSnapshotOfALocalTree(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.want(await+`python3 -c '
import time
def nap(): open("ready", "w"); time.sleep(600)
nap()' & await '[ -e ready ]'; jobcrash snapshot -o s.zip --pid $!; kill -STOP $!; jobcrash snapshot --pid $! >/dev/null
		await "grep -q 'State:.T' /proc/$!/status"; kill -KILL $!`, 0, "did not move", "nap (<string>:3)")
	s.want("jobcrash fetch --share s.zip && jobcrash show s-share.zip", 0, "has not ended: it did not move")
	s.want("jobcrash stacks s.zip | head -1", 0, "python3", "(running)")
}

func TestSnapshotBadInput(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	job := s.Submit(lab.User1, s.dir, "true", "--hold")
	defer job.Cancel()
	s.want("jobcrash snapshot "+job.ID, 1, "is pending")
	s.want("jobcrash snapshot 99999", 1, "not known to Slurm")
	s.want("jobcrash snapshot", 2, "JOBID or --pid")
	s.want("jobcrash snapshot --pid 4000000", 1, "no process")
	s.want(`python3 -c '
import os, subprocess, sys
zombie = os.fork() or os._exit(0)
os.waitid(os.P_PID, zombie, os.WEXITED | os.WNOWAIT)
sys.exit(subprocess.call(["jobcrash", "snapshot", "--pid", str(zombie)]))'`, 1, "has ended")
	s.want(fmt.Sprint("jobcrash snapshot --pid ", s.SlurmdPID("n1")), 1, "belongs to uid 0")
}
