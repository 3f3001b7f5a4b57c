package lab

import (
	"regexp"
	"testing"
)

// T is one test's view of the cluster. The methods that it adds fail the test
// where those of Cluster return an error.
type T struct {
	*Cluster
	t testing.TB
}

// Use returns the package's cluster. When the test ends, a drained node fails
// it, and a failed test prints the ends of the logs.
func Use(t testing.TB) *T {
	t.Helper()
	if shared == nil {
		t.Fatal("the package's TestMain must call lab.Main")
	}
	t.Cleanup(func() {
		if err := shared.Healthy(); err != nil {
			t.Error(err)
		}
		if t.Failed() {
			t.Log("\n" + shared.NodeStates() + shared.LogTails())
		}
	})
	return &T{shared, t}
}

func (l *T) check(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}

var unsafeInPath = regexp.MustCompile(`\W+`)

// Dir makes a working directory that the user owns and both nodes see.
func (l *T) Dir(u User) string {
	l.t.Helper()
	dir, err := l.Cluster.Dir(u, unsafeInPath.ReplaceAllString(l.t.Name(), "-"))
	l.check(err)
	return dir
}

// Compile is Cluster.Compile.
func (l *T) Compile(p Program) string {
	l.t.Helper()
	path, err := l.Cluster.Compile(p)
	l.check(err)
	return path
}

// Exec is Cluster.Exec.
func (l *T) Exec(command Command) Output {
	l.t.Helper()
	out, err := l.Cluster.Exec(command)
	l.check(err)
	return out
}

// Run runs a command on the login node, whatever status it ends with.
func (l *T) Run(u User, dir string, args ...string) Output {
	l.t.Helper()
	return l.Exec(Command{User: u, Dir: dir, Args: args})
}

// Shell runs a script as root on a node, and returns its output. It must succeed.
func (l *T) Shell(node, script string, args ...string) string {
	l.t.Helper()
	out, err := l.succeed(Command{Node: node, Args: append([]string{"sh", "-ec", script, "sh"}, args...)})
	l.check(err)
	return out
}

// Await polls until done returns true.
func (l *T) Await(what string, done func() bool) {
	l.t.Helper()
	l.check(l.awaitDaemons(what, func() (bool, error) { return done(), nil }))
}

// HasProbes reports whether some recorder runs, or the probes of one that has ended are still open.
func (l *T) HasProbes() bool {
	l.t.Helper()
	return l.Run(Root, "/", "pgrep", "-f", "^[^ ]*jobcrash (record|close-probes) ").Status == 0
}

// alone makes the testing package refuse a test that is or becomes parallel.
func (l *T) alone() { l.t.Setenv("JOBCRASH_LAB_ALONE", l.t.Name()) }

// SetConfig replaces jobcrash's configuration until the test ends. The test
// must not be parallel.
func (l *T) SetConfig(text string) {
	l.t.Helper()
	l.alone()
	l.t.Cleanup(func() { l.check(l.Cluster.SetConfig(l.Config())) })
	l.check(l.Cluster.SetConfig(text))
}

// SetPlugin switches the plugin and the epilog until the test ends. The test
// must not be parallel.
func (l *T) SetPlugin(on bool) {
	l.t.Helper()
	l.alone()
	l.t.Cleanup(func() { l.check(l.Cluster.SetPlugin(!l.Options.WithoutJobcrash)) })
	l.check(l.Cluster.SetPlugin(on))
}

// TestJob is a Job whose methods fail the test instead of returning an error.
type TestJob struct {
	*Job
	lab *T
}

// Submit is Cluster.Submit. If the test fails, the job's output is printed and
// the job is cancelled, so that it does not hold up the others.
func (l *T) Submit(u User, dir, script string, sbatchArgs ...string) *TestJob {
	l.t.Helper()
	return l.SubmitWith(nil, u, dir, script, sbatchArgs...)
}

// SubmitWith adds to sbatch's environment. A list in --export would make Slurm log in as the user.
func (l *T) SubmitWith(env []string, u User, dir, script string, sbatchArgs ...string) *TestJob {
	l.t.Helper()
	job, err := l.submit(env, u, dir, script, sbatchArgs)
	l.check(err)
	l.t.Cleanup(func() {
		if l.t.Failed() {
			out, _ := job.Output() // the test has its failure already
			l.t.Logf("output of job %s:\n%s", job.ID, out[max(0, len(out)-8000):])
			_ = job.Cancel() // it may have ended
		}
	})
	return &TestJob{job, l}
}

// Wait is Job.Wait.
func (j *TestJob) Wait() Record {
	j.lab.t.Helper()
	record, err := j.Job.Wait()
	j.lab.check(err)
	return record
}

// Records is Job.Records.
func (j *TestJob) Records() []Record {
	j.lab.t.Helper()
	records, err := j.Job.Records()
	j.lab.check(err)
	return records
}

// Output is Job.Output.
func (j *TestJob) Output() string {
	j.lab.t.Helper()
	out, err := j.Job.Output()
	j.lab.check(err)
	return out
}

// AwaitOutput is Job.AwaitOutput.
func (j *TestJob) AwaitOutput(text string) {
	j.lab.t.Helper()
	j.lab.check(j.Job.AwaitOutput(text))
}

// Cancel is Job.Cancel.
func (j *TestJob) Cancel() {
	j.lab.t.Helper()
	j.lab.check(j.Job.Cancel())
}

// Requeue is Job.Requeue.
func (j *TestJob) Requeue() {
	j.lab.t.Helper()
	j.lab.check(j.Job.Requeue())
}

// Expire is Job.Expire.
func (j *TestJob) Expire() {
	j.lab.t.Helper()
	j.lab.check(j.Job.Expire())
}
