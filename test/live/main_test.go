// Package live_test checks what reaches the store, the job's output and the site's command while a job still runs.
package live_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/probe"
)

func TestMain(m *testing.M) { lab.Main(m, lab.Options{SmallBinaries: true, RiskOverwrite: true}) }

// keysFile is a different file on each machine. The nodes' has only the rights of the shipped policy.
var keysFile = filepath.Join(filepath.Dir(lab.NodeSpool), "credentials")

var giveKeys sync.Once

// site is a cluster that looks at jobs every second, and whose command saves what it is given.
type site struct {
	*lab.T
	t    *testing.T
	told string
}

const saveScript = `exec >$(mktemp "$0/.$JOBCRASH_JOB.XXXXXX.$JOBCRASH_EVENT"); env | grep ^JOBCRASH_; id -nu; echo ---; cat
f=$(readlink /proc/$$/fd/1); mv "$f" "$0/${f##*/.}"`

// configure changes the whole cluster until the test ends. edit holds pairs of old and new text.
func configure(t *testing.T, edit ...string) site {
	l := lab.Use(t)
	s := site{l, t, l.Dir(lab.Root)}
	giveKeys.Do(func() {
		roles, err := l.S3.ApplyPolicies(t.Context(), "../../contrib/policies", "jobs")
		s.must(err)
		l.Shell("", "mkdir -p ${2%/*}; cp $1 $2", lab.CredentialsFile, keysFile)
		for _, node := range lab.Nodes {
			l.Shell(node, "cp $1 $2", roles.Node, keysFile)
		}
	})
	s.must(os.Chmod(s.told, 0o777))
	text := strings.Replace(l.Config(), lab.CredentialsFile, keysFile, 1) +
		fmt.Sprintf("[recorder]\nlook_interval = '1s'\n[notify]\ncommand = ['/bin/sh', '-c', %q, %q]\n", saveScript, s.told)
	s.must(l.Cluster.SetConfig(strings.NewReplacer(edit...).Replace(text)))
	t.Cleanup(func() { s.must(l.Cluster.SetConfig(l.Config())) })
	return s
}

// run runs a subtest beside the others of this configuration.
func (s site) run(name string, body func(site)) {
	s.t.Run(name, func(t *testing.T) {
		t.Parallel()
		body(s.in(t))
	})
}

func (s site) in(t *testing.T) site { return site{lab.Use(t), t, s.told} }

func (s site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// ranks is script text that runs testdata/ranks.c.
func (s site) ranks(launcher lab.Launcher, args string, options ...string) string {
	return launcher.Command + " " + strings.Join(options, " ") + " nice -n 19 " + s.Compile(lab.Program{Source: "testdata/ranks.c", MPI: launcher.MPI}) + " " + args + "\n"
}

func (s site) submit(script string, args ...string) *lab.TestJob {
	return s.Submit(lab.User1, s.Dir(lab.User1), script, args...)
}

// hold is script text that waits until release is called.
const hold = "echo held; until [ -e release ]; do sleep 0.2; done\n"

func (s site) release(job *lab.TestJob) { s.Run(job.User, job.Dir, "touch", "release") }

// awaitShow returns the first report that the store gives of a job.
func (s site) awaitShow(job *lab.TestJob) *probe.Report {
	var out lab.Output
	s.Await("show to know the job", func() bool {
		out = s.Run(job.User, job.Dir, "jobcrash", "show", "--json", job.ID)
		return out.Status == 0
	})
	return probe.Parse(s.t, out.Stdout)
}

// keys lists the objects in one folder of a job, or for "looks" what its nodes show each other.
func (s site) keys(job *lab.TestJob, folder string) []string {
	prefix := fmt.Sprintf("lab/%d/%s/%s", job.User.UID, job.ID, folder)
	if folder == "looks" {
		prefix = fmt.Sprintf("lab/looks/%d.%s/", job.User.UID, job.ID)
	}
	return lists.Where(probe.Keys(s.t, s.T), func(key string) bool { return strings.HasPrefix(key, prefix) })
}

// settle waits until the job has ended, and its nodes have left the store's meeting place.
func (s site) settle(job *lab.TestJob) {
	probe.Settle(s.T, job)
	s.awaitProcesses(job.ID)
	if left := s.keys(job, "looks"); left != nil {
		s.t.Errorf("the store still holds %s", left)
	}
}

// awaitProcesses waits for the collectors and the interim stages of a job, after which nothing more can be told.
func (s site) awaitProcesses(id string) {
	for _, node := range lab.Nodes {
		s.Await("the job's stages to end", func() bool {
			return lists.Where(s.Processes(node), func(p lab.Process) bool {
				return strings.Contains(strings.ReplaceAll(strings.Join(p.Args, " "), " ", ".")+".", "."+node+"."+id+".")
			}) == nil
		})
	}
}

// call is one run of the site's command.
type call struct {
	env string
	*probe.Report
}

func (s site) calls(name, event string) (calls []call) {
	files, err := filepath.Glob(s.told + "/" + name + ".*." + event)
	s.must(err)
	for _, file := range files {
		text, err := os.ReadFile(file)
		s.must(err)
		env, input, _ := strings.Cut(string(text), "---\n")
		calls = append(calls, call{env, probe.Parse(s.t, input)})
	}
	return calls
}

// onlyCall needs a job that has settled.
func (s site) onlyCall(name, event string) call {
	s.t.Helper()
	calls := s.calls(name, event)
	if len(calls) != 1 {
		s.t.Fatalf("the command was told %d times that the job %s", len(calls), event)
	}
	return calls[0]
}

func (s site) wantText(text string, pieces ...string) {
	s.t.Helper()
	for _, piece := range pieces {
		if !strings.Contains(text, piece) {
			s.t.Errorf("no %q in:\n%s", piece, text)
		}
	}
}

// awaitRounds waits until a node has looked a few more times at a job that seems stuck.
func (s site) awaitRounds(job *lab.TestJob, node string, rounds int) {
	seen := map[int]bool{}
	s.Await("the node to examine the job", func() bool {
		for _, p := range s.Processes(node) {
			if n := len(p.Args); n > 2 && p.Args[n-1] == "still" && strings.HasSuffix(p.Args[n-2], "."+job.ID) {
				seen[p.PID] = true
			}
		}
		return len(seen) > rounds
	})
}
