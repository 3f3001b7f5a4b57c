//go:build packages

// Package installed_test installs what ../run.sh built on the lab's nodes, whose
// /usr and /var are overlays that end with the lab.
package installed_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/probe"
)

func TestMain(m *testing.M) { lab.Main(m, lab.Options{WithoutJobcrash: true}) }

// way is how jobcrash gets onto a node. Its install script runs in a built clone.
type way struct{ name, prefix, install, remove string }

var ways = []way{
	// The machine's overrides name groups that the lab lacks.
	{"deb", "/usr", ": >/var/lib/dpkg/statoverride; dpkg --install --force-confold --no-triggers build/packages/*.deb", "dpkg --remove --no-triggers jobcrash"},
	// Debian's rpm knows of no glibc, and keeps its database in the home that both nodes share.
	{"rpm", "/usr", "rpm --dbpath /var/lib/rpm --upgrade --nodeps build/packages/*.rpm", "rpm --dbpath /var/lib/rpm --erase jobcrash"},
	{"git", "/usr/local", "make install", "rm -r /usr/local/{bin,lib,share}/jobcrash"},
}

// site is the cluster while one way is tried.
type site struct {
	*lab.T
	t     *testing.T
	built string
}

// shell runs a script that must succeed.
func (s site) shell(node string, u lab.User, dir, script string) string {
	s.t.Helper()
	out := s.Exec(lab.Command{
		Node: node, User: u, Dir: dir, Args: []string{"bash", "-euc", `PATH=$PATH:/usr/local/bin; ` + script},
		Env: []string{"SLURM_PREFIX=" + cmp.Or(os.Getenv("SLURM_PREFIX"), "/usr")},
	})
	if out.Status != 0 {
		s.t.Fatalf("%s: %+v", script, out)
	}
	return out.Stdout
}

func (s site) onNodes(dir, script string) {
	s.t.Helper()
	for _, node := range lab.Nodes {
		s.shell(node, lab.Root, filepath.Join(s.built, dir), script)
	}
}

func (s site) want(text string, wanted ...string) {
	s.t.Helper()
	for _, w := range wanted {
		if !strings.Contains(text, w) {
			s.t.Errorf("no %q in:\n%.3000s", w, text)
		}
	}
}

func TestInstallUpgradeRemove(t *testing.T) {
	l := lab.Use(t)
	built := l.Dir(lab.Root)
	site{l, t, built}.shell("", lab.Root, built, fmt.Sprintf("cp -a --no-preserve=ownership %q/* .; chmod -R a+rX .", os.Getenv("JOBCRASH_BUILT")))
	for _, w := range ways {
		t.Run(w.name, func(t *testing.T) {
			s := site{lab.Use(t), t, built}
			s.SetPlugin(false)
			s.SetConfig(s.Config())
			s.onNodes("", `for dir in usr var; do
				layer=$(mktemp -d /run/layer.XXXXXX); mkdir $layer/upper $layer/work
				mount -t overlay -o lowerdir=/$dir,upperdir=$layer/upper,workdir=$layer/work overlay /$dir
			done`)
			t.Cleanup(func() { s.onNodes("", "umount --lazy /usr /var") })

			s.onNodes("old", w.install)
			s.shell("n1", lab.Root, w.prefix+"/share/jobcrash", "cp plugstack.conf /etc/slurm; cp epilog.sh /etc/slurm/epilog")
			s.want(s.shell("n1", lab.User1, "", "jobcrash version"), "jobcrash v0.1.0-rc1 ", "plugin for Slurm ")
			s.checkManualAndUnits(w.prefix)
			s.want(s.shell("n2", lab.Root, "", "jobcrash doctor --job --user=user1"), "in the store with a stack", "user1 can read it", " 0 failed")
			s.checkCapture(s.submit("srun " + s.crash()))

			s.checkUpgradeUnderRunningJobs(w)
			s.checkRemovalUnderARunningJob(w)
		})
	}
}

func (s site) crash() string { return s.Compile(lab.Program{Source: "../../e2e/testdata/serial.c"}) }

func (s site) submit(script string) *lab.TestJob {
	return s.Submit(lab.User1, s.Dir(lab.User1), script, "--nodes=2", "--ntasks-per-node=1")
}

// hold submits a job that is in a step on both nodes until it is released.
func (s site) hold(inStep, afterStep string) (job *lab.TestJob, release func()) {
	job = s.submit(fmt.Sprintf("srun sh -c 'echo held on $(hostname); until [ -e go ]; do sleep 0.1; done; %s'\n%s", inStep, afterStep))
	for _, node := range lab.Nodes {
		job.AwaitOutput("held on " + node)
	}
	return job, func() { s.shell("", lab.User1, job.Dir, "touch go") }
}

// checkCapture fetches a crashed job, and reads it with the installed program and with go install's.
func (s site) checkCapture(job *lab.TestJob) {
	s.t.Helper()
	probe.Settle(s.T, job)
	s.shell("n1", lab.User1, job.Dir, "jobcrash fetch --wait -o job.zip "+job.ID+"; jobcrash verify job.zip")
	for _, show := range []string{"jobcrash show --json job.zip", s.built + "/go/jobcrash show --json " + job.ID} {
		r := probe.Parse(s.t, s.shell("n1", lab.User1, job.Dir, show))
		hosts := map[string]bool{}
		for _, rank := range r.Ranks {
			hosts[rank.Host] = hosts[rank.Host] || rank.Calls("store")
		}
		// Under the pattern "core", each node says why it has no core.
		whole := len(r.Gaps) == 0 || len(r.Gaps) <= len(lab.Nodes) && r.HasGap("brings cores back")
		if r.Verdict.Signal != "SIGSEGV" || !hosts["n1"] || !hosts["n2"] || !whole {
			s.t.Errorf("%s:\n%s", show, r.Text)
		}
	}
}

func (s site) checkManualAndUnits(prefix string) {
	s.t.Helper()
	s.want(s.shell("n1", lab.User1, "", "man -M "+prefix+"/share/man jobcrash-doctor"), "--job", "SBATCH ARGS")
	s.want(s.shell("n1", lab.User1, "", `bash -c '. `+prefix+`/share/bash-completion/completions/jobcrash; complete -p jobcrash'; jobcrash __complete doc`), "__start_jobcrash", "doctor")
	s.shell("n1", lab.User1, prefix+"/lib/systemd/system", `man -M `+prefix+`/share/man $(sed -n 's/^Documentation=man://p' jobcrash-*)`)
	// It exits 0 after some mistakes, such as an unknown key.
	if out := s.shell("n1", lab.Root, prefix+"/lib/systemd/system", "systemd-analyze verify --man=no --recursive-errors=no ./jobcrash-* 2>&1"); out != "" {
		s.t.Errorf("systemd-analyze verify: %s", out)
	}
	s.want(s.shell("n1", lab.Root, prefix+"/lib/systemd/system", `sed -n 's/^ExecStart=-\?//p' jobcrash-* | while read -r line; do $line --help; done`),
		"jobcrash prune", "jobcrash serve", "jobcrash upload")
}

// The old plugin and recorder go on beside the new plugin and epilog.
func (s site) checkUpgradeUnderRunningJobs(w way) {
	s.t.Helper()
	oldStep, releaseOld := s.hold("exec "+s.crash(), "")
	newStep, releaseNew := s.hold("true", "srun "+s.crash())
	sound, releaseSound := s.hold("true", "srun true")
	s.onNodes("new", w.install)
	s.want(s.shell("n2", lab.User1, "", "jobcrash version"), "jobcrash v0.1.0 ")
	releaseOld()
	releaseNew()
	releaseSound()
	s.checkCapture(oldStep)
	s.checkCapture(newStep)
	if end := probe.Settle(s.T, sound); end.State != "COMPLETED" || strings.Count(sound.Output(), "\n") != len(lab.Nodes) {
		s.t.Errorf("the sound job noticed: %+v\n%s", end, sound.Output())
	}
}

// lab.Use fails the test if a node drains.
func (s site) checkRemovalUnderARunningJob(w way) {
	s.t.Helper()
	job, release := s.hold("true", "srun true")
	s.onNodes("", w.remove+"; test ! -e "+w.prefix+"/bin/jobcrash; test ! -e "+w.prefix+"/lib/jobcrash")
	release()
	if end := job.Wait(); end.State != "COMPLETED" {
		s.t.Errorf("%+v", end)
	}
}

func TestGoInstallKnowsItsVersion(t *testing.T) {
	s := site{lab.Use(t), t, os.Getenv("JOBCRASH_BUILT")}
	s.want(s.shell("", lab.Root, s.built, "go/jobcrash version"), "jobcrash v")
}
