package scenarios_test

import (
	"fmt"
	"testing"

	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/probe"
)

const train = `cat >train.py <<'END'
import os, time
def load(table):
    return table["dx"]
if os.environ.get("WAITS") == os.environ["SLURM_PROCID"]:
    print("waiting", flush=True)
    time.sleep(600)
load({})
END
`

// ends checks only the kind. What else is said of these jobs is in test/replay.
func (s stage) ends(job *lab.TestJob, kind string) {
	s.t.Helper()
	if r := probe.Show(s.t, s.T, job); r.Verdict.Kind != kind {
		s.t.Errorf("the verdict is %+v, want %s", r.Verdict, kind)
	}
}

func TestScript(t *testing.T) {
	for name, c := range map[string]struct{ script, kind string }{
		"python":            {train + "python3 train.py", "exit"},
		"python-ranks":      {train + "srun --kill-on-bad-exit=0 -n2 python3 train.py", "exit"},
		"python-then-exit":  {train + "python3 train.py\nexit 4", "exit"},
		"python-then-grep":  {train + "python3 train.py\ngrep -q absent /etc/hosts", "exit"},
		"python-then-other": {train + "python3 train.py\necho going on\ngrep -q absent /etc/hosts", "exit"},
		"python-then-echo":  {train + "python3 train.py\nstatus=$?\necho finished\nexit $status", "exit"},
		"python-exit":       {"python3 -c 'import sys, time; time.sleep(0.1); sys.exit(3)'", "exit"},
		"command":           {"set -e\nsrun -n1 grep -q absent /etc/hosts\necho done", "exit"},
		"exit":              {"echo giving up\nexit 5", "exit"},
		"killed":            {"kill -USR1 $$", "signal"},
		"not-found":         {"./wave input", "launch"},
		"not-found-by-srun": {"srun ./wave input", "launch"},
	} {
		t.Run(name, func(t *testing.T) {
			s := replayed(t)
			s.ends(s.submit(c.script, "--nodes=1", "--nodelist=n1"), c.kind)
		})
	}
}

func TestCancelledScript(t *testing.T) {
	for name, c := range map[string]struct{ script, awaited, kind string }{
		"asleep":              {"srun sh -c 'echo waiting; exec sleep 600'", "waiting\nwaiting", "cancelled"},
		"after-earlier-error": {train + "python3 train.py; echo waiting; sleep 600", "waiting", "cancelled"},
		"after-python":        {train + "WAITS=0 srun --kill-on-bad-exit=0 --label python3 train.py", "exit code 1", "exit"},
	} {
		t.Run(name, func(t *testing.T) {
			s := replayed(t)
			job := s.submit(c.script, "--nodes=1", "--nodelist=n1")
			job.AwaitOutput(c.awaited)
			s.cancelAfter(job, "waiting", 1)
			s.ends(job, c.kind)
		})
	}
}

func TestCancelledWithNoOutput(t *testing.T) {
	s := replayed(t)
	job := s.submit("echo waiting; exec >/dev/null 2>&1; srun sleep 600", "--nodes=1", "--nodelist=n1", "--error=/dev/null")
	s.cancelAfter(job, "waiting", 1)
	s.ends(job, "unknown")
}

func TestCancelledStep(t *testing.T) {
	s := replayed(t)
	job := s.submit(srun + s.trouble(lab.OpenMPI) + " skip 1")
	s.awaitBlocked(job, "waiting", 4)
	s.Run(job.User, job.Dir, "scancel", job.ID+".0")
	s.ends(job, "cancelled")
}

func TestCrashedLauncher(t *testing.T) {
	s := replayed(t)
	job := s.submit(fmt.Sprintf("%s %s skip 1 & echo $! >pid; wait $!", lab.MPICH.UnderMpiexec().Command, s.trouble(lab.MPICH)))
	s.awaitBlocked(job, "waiting", 4)
	s.Shell("n1", `kill -SEGV $(cat $1/pid)`, job.Dir)
	s.ends(job, "signal")
}
