package live_test

import (
	"archive/zip"
	"context"
	"encoding/json"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/storage/store"
	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/probe"
)

const (
	lineStart  = "jobcrash: this job is "
	deadlocked = lineStart + "deadlocked: ranks 0 and 1 wait for each other"
)

var twoNodes = []string{"--nodes=2", "--ntasks-per-node=1"}

func deadlock(s site, launcher lab.Launcher) {
	job := s.submit(s.ranks(launcher, "deadlock"), twoNodes...)
	s.wantStuck(job, deadlocked, 0, 1)
	if hosts := s.onlyCall(job.ID, "stuck").Verdict.Hosts; !slices.Equal(hosts, lab.Nodes) {
		s.t.Errorf("the verdict covers only %s", hosts)
	}
}

// wantStuck checks that a job is told of once, and that show can then explain it at once. It ends the job.
func (s site) wantStuck(job *lab.TestJob, line string, ranks ...int) {
	s.t.Helper()
	job.AwaitOutput("run: jobcrash show " + job.ID + "\n")
	shown := probe.Parse(s.t, probe.Jobcrash(s.t, s.T, job, "show", "--json", job.ID))
	if !slices.Equal(shown.Verdict.Ranks, ranks) || !strings.Contains(shown.Text, `"absent_ranks": []`) {
		s.t.Errorf("show does not explain the running job:\n%s", shown.Text)
	}
	s.Await("the command", func() bool { return s.calls(job.ID, "stuck") != nil })
	if !testing.Short() {
		for _, node := range lab.Nodes {
			s.Shell(node, `[ ! -d $2 ] || jobcrash epilog-stage interim $1 $2 still`, lab.ConfigFile, lab.NodeSpool+"/job."+node+"."+job.ID)
		}
	}
	if state := job.Records()[0].State; state != "RUNNING" {
		s.t.Errorf("the job is %s", state)
	}
	job.Cancel()
	s.settle(job)
	if out := job.Output(); strings.Count(out, lineStart) != 1 || !strings.Contains(out, "\n"+line) {
		s.t.Errorf("want one line that starts %q:\n%s", line, out)
	}
	if told := s.onlyCall(job.ID, "stuck").Verdict; !slices.Equal(told.Ranks, ranks) {
		s.t.Errorf("the command heard %+v", told)
	}
	if final := probe.Show(s.t, s.T, job); !slices.Equal(final.Verdict.Ranks, ranks) || s.onlyCall(job.ID, "failed").Verdict.Kind != final.Verdict.Kind {
		s.t.Errorf("the command heard %+v, and show says:\n%s", s.onlyCall(job.ID, "failed").Verdict, final.Text)
	}
}

func slowRank(s site) {
	job := s.submit("export SITE_PASSWORD=hunter2hunter2 PLAIN=nobodys-business\n"+s.ranks(lab.OpenMPI.UnderSrun(), "slow nobodys-business"),
		append(twoNodes, "--job-name=as-hunter2hunter2")...)
	s.awaitRounds(job, "n1", 3)
	looks := slices.DeleteFunc(s.keys(job, "looks"), func(key string) bool { return !strings.Contains(key, "/running.") })
	for _, key := range looks {
		if text := s.unzip(key); !strings.Contains(text, "MPI_") || strings.Contains(text, "hunter2") || strings.Contains(text, "nobodys-business") {
			s.t.Errorf("%s lacks the stacks, or holds the environment or the arguments", key)
		}
	}
	if len(looks) == 0 {
		s.t.Error("no node has posted a look")
	}
	s.wantNothing(job)
}

func (s site) unzip(key string) string {
	cfg, err := config.Load(lab.ConfigFile)
	s.must(err)
	from, err := store.Open(cfg)
	s.must(err)
	body, err := from.Get(s.t.Context(), key, 0, -1)
	s.must(err)
	defer body.Close()
	data, err := io.ReadAll(body)
	s.must(err)
	r, err := zip.NewReader(strings.NewReader(string(data)), int64(len(data)))
	s.must(err)
	var all strings.Builder
	for _, f := range r.File {
		entry, err := f.Open()
		s.must(err)
		_, err = io.Copy(&all, entry)
		s.must(err)
	}
	return all.String()
}

func TestKindsOfStuckJob(t *testing.T) {
	lab.Long(t)
	s := configure(t)
	t.Run("under srun", func(t *testing.T) { deadlock(s.in(t), lab.MPICH.UnderSrun()) })
	t.Run("under Hydra", func(t *testing.T) { deadlock(s.in(t), lab.MPICH.UnderMpiexec()) })
	t.Run("away from the script", func(t *testing.T) {
		s := s.in(t)
		s.wantStuck(s.submit(s.ranks(lab.OpenMPI.UnderSrun(), "deadlock", "-N1 -n2 -w n2"), "--nodes=2", "--ntasks-per-node=2"), deadlocked, 0, 1)
	})
	t.Run("on a rank that has died", func(t *testing.T) {
		s := s.in(t)
		s.wantStuck(s.submit(s.ranks(lab.MPICH.UnderSrun(), "crash"), twoNodes...), lineStart+"stuck: rank 1 on n2 died of SIGSEGV", 1)
	})
	t.Run("on a rank that has left its node", func(t *testing.T) {
		s := s.in(t)
		s.wantStuck(s.submit(s.ranks(lab.MPICH.UnderSrun(), "leave"), twoNodes...), lineStart+"stuck: rank 1 on n2", 1)
	})
	const salloc = "salloc -N2 -n2 env "
	for name, script := range map[string]string{
		"srun":                s.ranks(lab.OpenMPI.UnderSrun(), "deadlock", "-N2 -n2"),
		"salloc and srun":     salloc + s.ranks(lab.OpenMPI.UnderSrun(), "deadlock"),
		"salloc and Open MPI": salloc + s.ranks(lab.OpenMPI.UnderMpiexec(), "deadlock"),
		"salloc and Hydra":    salloc + s.ranks(lab.MPICH.UnderMpiexec(), "deadlock"),
	} {
		t.Run("interactive "+name, func(t *testing.T) {
			s := s.in(t)
			dir := s.Dir(lab.User1)
			cmd := s.Cmd(context.Background(), lab.Command{User: lab.User1, Dir: dir, Args: []string{"sh", "-c", "exec 2>errors; " + script}})
			s.must(cmd.Start())
			t.Cleanup(func() { s.Run(lab.Root, "/", "scancel", "--user="+lab.User1.Name) }) // if the test fails, its ranks spin
			var id string
			s.Await("the line", func() bool {
				text, _ := os.ReadFile(dir + "/errors")
				_, rest, _ := strings.Cut(string(text), deadlocked)
				_, id, _ = strings.Cut(rest, "jobcrash show ")
				return strings.HasSuffix(id, "\n")
			})
			id = strings.TrimSpace(id)
			s.wantText(s.Run(lab.User1, dir, "jobcrash", "show", id).Stdout, "is deadlocked")
			s.Run(lab.User1, dir, "scancel", id)
			_ = cmd.Wait() // it fails
			s.Await("the command", func() bool { return s.calls(id, "failed") != nil })
			s.awaitProcesses(id)
			s.onlyCall(id, "stuck")
			s.onlyCall(id, "failed")
		})
	}
}

func TestEachAttemptIsToldOf(t *testing.T) {
	lab.Long(t)
	s := configure(t)
	job := s.submit(s.ranks(lab.OpenMPI.UnderSrun(), "deadlock"), append(twoNodes, "--open-mode=append")...)
	s.Await("the command", func() bool { return len(s.calls(job.ID, "stuck")) == 1 })
	job.Requeue()
	s.Await("the command again", func() bool { return len(s.calls(job.ID, "stuck")) == 2 })
	out := s.Run(job.User, job.Dir, "jobcrash", "show", job.ID)
	s.wantText(out.Stdout+out.Stderr, "is deadlocked", "2 times")
	job.Cancel()
	s.settle(job)
}

func TestOnASharedDirectory(t *testing.T) {
	lab.Long(t)
	l := lab.Use(t)
	s := configure(t, "s3://"+l.S3.Bucket+"/jobs", "file://"+l.Dir(lab.Root)+"/store")
	s.run("deadlock", func(s site) { deadlock(s, lab.OpenMPI.UnderSrun()) })
	s.run("failed step", failedStep)
	s.run("slow rank", slowRank)
}

func TestWithTheOldNodePolicy(t *testing.T) {
	lab.Long(t)
	s := configure(t)
	client, err := s.S3.Client()
	s.must(err)
	shipped, err := client.GetBucketPolicy(t.Context(), s.S3.Bucket)
	s.must(err)
	var policy struct {
		Version   string
		Statement []map[string]any
	}
	s.must(json.Unmarshal([]byte(shipped), &policy))
	policy.Statement = slices.DeleteFunc(policy.Statement, func(s map[string]any) bool { return s["Sid"] == "NodeSharesLooks" })
	old, err := json.Marshal(policy)
	s.must(err)
	s.must(client.SetBucketPolicy(t.Context(), s.S3.Bucket, string(old)))
	t.Cleanup(func() { s.must(client.SetBucketPolicy(context.Background(), s.S3.Bucket, shipped)) })

	s.wantStuck(s.submit(s.ranks(lab.OpenMPI.UnderSrun(), "deadlock", "-N1 -n2 -w n1"), "--nodes=2", "--ntasks-per-node=2"), deadlocked, 0, 1)
	s.wantText(s.EpilogLog("n1"), "let the nodes get and delete objects under CLUSTER/looks/")
	s.wantText(s.Shell("n1", "jobcrash doctor || true"), "get and delete objects under lab/looks/")
}

func TestDeadlockWhileTheStoreIsDown(t *testing.T) {
	lab.Long(t)
	s := configure(t, "[recorder]", "[capture]\nnotice = false\n[recorder]")
	s.S3.Stop()
	restart := sync.OnceValue(s.S3.Restart)
	t.Cleanup(func() { s.must(restart()) })
	job := s.submit(s.ranks(lab.OpenMPI.UnderSrun(), "deadlock", "-N1 -n2 -w n1"), "--nodes=2", "--ntasks-per-node=2")
	s.Await("the command", func() bool { return s.calls(job.ID, "stuck") != nil })
	s.must(restart())
	s.wantText(s.awaitShow(job).Text, `"deadlock": true`)
	job.Cancel()
	s.settle(job)
	if s.onlyCall(job.ID, "stuck"); strings.Contains(job.Output(), "jobcrash") {
		t.Errorf("the output has a line, against capture.notice:\n%s", job.Output())
	}
}
