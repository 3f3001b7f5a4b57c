package operation_test

import (
	"bufio"
	"io"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/probe"
)

// The second node's epilog is held until show has said that it waits.
func TestShowWaitsForANodeThatIsLate(t *testing.T) {
	l := lab.Use(t)
	l.SetPlugin(true) // and afterwards restores the epilog
	dir := l.Dir(lab.User1)
	l.Shell("", `sed -i "1a [ \$SLURMD_NODENAME = n1 ] || until [ -e $1/go ]; do /bin/sleep 0.05; done" $2`, dir, lab.EpilogFile)
	defer l.Run(lab.User1, dir, "touch", "go")
	job := l.Submit(lab.User1, dir, "srun sh -c 'exit 3'", "--nodes=2")
	l.Await("n1 to report", func() bool { return l.Run(job.User, dir, "jobcrash", "show", "--wait=0", job.ID).Status == 0 })
	l.Await("the job to be ending", func() bool { return job.Records()[0].State == "COMPLETING" })

	var out strings.Builder
	show := l.Cmd(t.Context(), lab.Command{User: job.User, Dir: dir, Args: []string{"jobcrash", "show", "--json", "--wait=10m", job.ID}})
	show.Stdout = &out
	stderr, err := show.StderrPipe()
	check(t, err)
	check(t, show.Start())
	if said, _ := bufio.NewReader(stderr).ReadString('\n'); !strings.Contains(said, "is being collected") {
		t.Errorf("show said %q", said)
	}
	l.Run(job.User, dir, "touch", "go")
	_, _ = io.Copy(io.Discard, stderr) // Wait has the outcome
	check(t, show.Wait())
	if r := probe.Parse(t, out.String()); r.Verdict.Provisional || len(r.Job.MissingNodes) > 0 {
		t.Errorf("the verdict is not whole:\n%s", r.Text)
	}
	probe.Settle(l, job)
}

func TestShowSaysWhatSlurmKnowsOfAnAbsentJob(t *testing.T) {
	l := lab.Use(t)
	want := func(u lab.User, id, text string) {
		t.Helper()
		if out := l.Run(u, "/", "jobcrash", "show", "--json", "--wait=0", id); out.Status != 1 || out.Stdout != "" || !strings.Contains(out.Stderr, text) {
			t.Errorf("show %s does not say %q: %+v", id, text, out)
		}
	}
	job := l.Submit(lab.User1, l.Dir(lab.User1), hold)
	job.AwaitOutput("held")
	want(job.User, job.ID, "it is running")
	release(l, job)
	job.Wait()
	want(job.User, job.ID, "Slurm says that it succeeded")
	want(lab.User2, job.ID, "no node's report")
	want(job.User, "7654321", "no node's report")

	job = l.Submit(lab.User1, job.Dir, "exit 1", "--jobcrash=off")
	job.Wait()
	want(job.User, job.ID, "it has just ended")
}

// A named pipe in the place of the first job's core holds the uploader, as a large core would.
func TestEvidenceDoesNotWaitForAnEarlierJobsBulk(t *testing.T) {
	const findCore = `cd $1/out.n1.$2.*; core=$(basename $(grep -l /cores/ *.seal) .seal).data; `
	l := lab.Use(t)
	var jobs []*lab.TestJob
	for i := range 2 {
		breakStore(l, "", "")
		job := crash(l, lab.User1)
		awaitBacklog(l, job)
		if jobs = append(jobs, job); i == 0 {
			l.Shell("n1", findCore+"mv $core core; mkfifo $core", lab.NodeSpool, job.ID)
		}
		l.SetConfig(l.Config())
		l.Await("the evidence", func() bool { return l.Run(job.User, "/", "jobcrash", "show", "--wait=0", job.ID).Status == 0 })
		l.Await("the uploader to lower its priority for bulk", func() bool {
			return slices.ContainsFunc(running(l, "--until-sent"), func(p lab.Process) bool {
				attr, err := unix.SchedGetAttr(p.PID, 0)
				return err == nil && attr.Nice > 0
			})
		})
	}
	check(t, l.Kill("n1", "--until-sent"))
	l.Shell("n1", findCore+"mv core $core; jobcrash upload", lab.NodeSpool, jobs[0].ID)
	for _, job := range jobs {
		wantWhole(t, probe.Show(t, l, job))
	}
}
