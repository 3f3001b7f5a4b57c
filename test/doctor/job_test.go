package doctor_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/probe"
)

// follow gives the job a directory of its own, since under the pattern "core" jobs that
// crash together in /tmp overwrite each other's cores.
func follow(t *testing.T, l *lab.T, u lab.User, args ...string) report {
	t.Helper()
	dir := l.Dir(lab.Root)
	l.Shell("", "chmod 1777 $1", dir)
	if !slices.Contains(args, "--") {
		args = append(args, "--")
	}
	args = append(args, "--chdir="+dir)
	return parse(t, l.Run(u, "", append([]string{"jobcrash", "doctor", "--json", "--job"}, args...)...))
}

func TestJobIsFollowedToTheStore(t *testing.T) {
	t.Parallel()
	l := lab.Use(t)
	follow(t, l, lab.User1, "--", "--nodelist=n2").want(t, "pass job: on n2 crashed, and is in the store with a stack")
	follow(t, l, lab.Root, "--user=user2", "--partition=main").want(t, "pass job: user2 can read it with: jobcrash show ")
	follow(t, l, lab.Root).want(t, "pass job: an ordinary user can list their jobs")
	if out := l.Run(lab.Root, "", "jobcrash", "list", "--user=user2"); !strings.Contains(out.Stdout, "jobcrash-doctor") {
		t.Errorf("user2 has no job: %+v", out)
	}
}

// Root's own reading succeeds in each of these.
func TestJobThatItsUserCannotRead(t *testing.T) {
	t.Parallel()
	l := lab.Use(t)
	const doctor = "unset SLURM_CONF; jobcrash doctor --json --job"
	for text, want := range map[string]string{
		doctor + " --user=user1": "fail job: run jobcrash setup gateway",
		doctor:                   "fail job: fails for an ordinary user",
		"chmod 644 credentials; chmod 600 jobcrash.toml; " + doctor + " --user=user1": "fail job: jobcrash.toml: permission denied",
	} {
		parse(t, script(l, text)).want(t, want)
	}
}

func TestJobThatCannotRun(t *testing.T) {
	t.Parallel()
	l := lab.Use(t)
	follow(t, l, lab.User1, "--partition=none").want(t, "fail job: invalid partition")
	follow(t, l, lab.User1, "--user=user2").want(t, "fail job: only root")
	follow(t, l, lab.User1, "--wait=1s", "--", "--hold").want(t, "fail job: still PENDING (JobHeldUser)")
	if out := l.Run(lab.Root, "", "squeue", "--noheader", "--format=%r"); strings.Contains(out.Stdout, "JobHeldUser") {
		t.Errorf("the job was left in the queue: %+v", out)
	}
}

func TestJobThatIsNotCaptured(t *testing.T) {
	l := lab.Use(t)
	l.SetPlugin(false)
	follow(t, l, lab.User1, "--wait=6s").want(t, "fail job: did not reach the store")
}

func TestPluginReadsItsLineWithCRLF(t *testing.T) {
	l := lab.Use(t)
	l.SetPlugin(true) // and afterwards restores the file
	if out := l.Run(lab.Root, "", "sed", "-i", `s/$/\r/`, "/etc/slurm/plugstack.conf"); out.Status != 0 {
		t.Fatalf("%+v", out)
	}
	follow(t, l, lab.User1).want(t, "pass job: with a stack")
}

func TestBacklog(t *testing.T) {
	l := lab.Use(t)
	l.SetConfig(strings.Replace(l.Config(), "s3://", "s3://no-", 1))
	job := l.Submit(lab.User1, l.Dir(lab.User1), "exit 3", "--nodelist=n1")
	job.Wait()
	// The collector holds this lock until it has sealed all.
	const after = `for box in ` + lab.NodeSpool + `/out.*; do flock $box true; done; `
	examineNode := func(script string) report {
		return parse(t, l.Exec(lab.Command{Node: "n1", Args: []string{"sh", "-c", script + "jobcrash doctor --json"}}))
	}
	examineNode(after).want(t, "pass backlog: wait for the store")
	examineNode("touch -d '2 hours ago' "+lab.NodeSpool+"/out.*/*; ").want(t, "warn backlog: the oldest for 2h0m")

	for _, sender := range []string{"collect", "--until-sent"} {
		if err := l.Kill("n1", sender); err != nil {
			t.Fatal(err)
		}
	}
	examineNode("").want(t, "fail backlog: nothing is sending them")

	if err := l.Cluster.SetConfig(l.Config()); err != nil {
		t.Fatal(err)
	}
	l.Shell("n1", "jobcrash upload --until-sent")
	probe.Show(t, l, job)
	examineNode("").want(t, "pass backlog: nothing waits")
}
