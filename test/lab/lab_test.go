package lab

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestMain(m *testing.M) { Main(m, Options{WithoutJobcrash: true}) }

func TestRanksRunOnBothNodes(t *testing.T) {
	t.Parallel()
	for _, launcher := range Launchers() {
		t.Run(launcher.Name, func(t *testing.T) {
			t.Parallel()
			l := Use(t)
			program := l.Compile(Program{Source: "testdata/ranks.c", MPI: launcher.MPI})
			job := l.Submit(User1, l.Dir(User1), launcher.Finishing().Command+" "+program, "--nodes=2", "--ntasks-per-node=2")
			if end := job.Wait(); end.State != "COMPLETED" {
				t.Errorf("the job ended as %+v", end)
			}
			got := slices.Sorted(strings.Lines(job.Output()))
			want := []string{"rank 0 of 4 on n1\n", "rank 1 of 4 on n1\n", "rank 2 of 4 on n2\n", "rank 3 of 4 on n2\n"}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestJobRunsAsItsUserWithoutCores(t *testing.T) {
	t.Parallel()
	l := Use(t)
	job := l.Submit(User2, l.Dir(User2), "id -un; id -Gn; ulimit -Sc; exit 3")
	if end := job.Wait(); end.State != "FAILED" || end.ExitCode != 3 {
		t.Errorf("the job ended as %+v", end)
	}
	if got := job.Output(); got != "user2\nuser2\n0\n" {
		t.Errorf("the job printed %q", got)
	}
}

func TestNodesHaveTheirOwnFiles(t *testing.T) {
	t.Parallel()
	l := Use(t)
	const script = `for dir; do mkdir -p $dir; hostname >>$dir/mark; cat $dir/mark; done`
	for _, node := range Nodes {
		out := l.Exec(Command{Node: node, Args: []string{"sh", "-c", script, "sh", "/dev/shm", "/tmp", NodeSpool}})
		if out != (Output{Stdout: strings.Repeat(node+"\n", 3)}) {
			t.Errorf("on %s: %+v", node, out)
		}
		if mark, err := os.ReadFile(filepath.Join(l.Spool(node), "mark")); string(mark) != node+"\n" {
			t.Errorf("the spool of %s holds %q, %v", node, mark, err)
		}
	}
}

func TestArray(t *testing.T) {
	t.Parallel()
	l := Use(t)
	job := l.Submit(User1, l.Dir(User1), "echo $SLURM_ARRAY_TASK_ID; [ $SLURM_ARRAY_TASK_ID != 10 ]", "--array=9-11")
	if end := job.Wait(); end.Alias != job.ID+"_10" || end.ExitCode != 1 {
		t.Errorf("the array ended as %+v", end)
	}
	if got := job.Output(); got != "9\n10\n11\n" {
		t.Errorf("the array printed %q", got)
	}
}

func TestHeterogeneousJob(t *testing.T) {
	t.Parallel()
	l := Use(t)
	job := l.Submit(User1, l.Dir(User1), "srun --het-group=1 hostname", "--nodelist=n1", ":", "--nodelist=n2")
	job.Wait()
	if records := job.Records(); len(records) != 2 || records[1].Alias != job.ID+"+1" {
		t.Errorf("the job has the records %+v", records)
	}
	if got := job.Output(); got != "n2\n" {
		t.Errorf("the job printed %q", got)
	}
}

func TestRequeue(t *testing.T) {
	t.Parallel()
	l := Use(t)
	job := l.Submit(User1, l.Dir(User1), `[ "$SLURM_RESTART_COUNT" ] || { echo first; sleep 1000; }`)
	job.AwaitOutput("first")
	job.Requeue()
	if end := job.Wait(); end.State != "COMPLETED" || end.Restarts != 1 {
		t.Errorf("the job ended as %+v", end)
	}
}

func TestEndingAJobEarly(t *testing.T) {
	t.Parallel()
	for state, end := range map[string]func(*TestJob){"CANCELLED": (*TestJob).Cancel, "TIMEOUT": (*TestJob).Expire} {
		t.Run(state, func(t *testing.T) {
			t.Parallel()
			l := Use(t)
			job := l.Submit(User1, l.Dir(User1), "echo started; sleep 1000", "--time=20")
			job.AwaitOutput("started")
			end(job)
			if got := job.Wait(); got.State != state {
				t.Errorf("the job ended as %+v", got)
			}
		})
	}
}

// SetPlugin relies on slurmd not keeping the stack that it started with.
func TestPluginStackIsReadForEachStep(t *testing.T) {
	l := Use(t)
	plugin := l.Compile(Program{Source: "testdata/greeter.c", Flags: []string{"-shared", "-fPIC", "-I" + slurmPrefix() + "/include"}})
	l.check(replaceFile(plugstackFile, fmt.Sprintf("optional %s\n", plugin), 0o644))
	if out := l.Run(User1, "", "srun", "true"); out.Stdout != "greeted\n" {
		t.Errorf("with the plugin: %+v", out)
	}
	l.SetPlugin(false)
	if out := l.Run(User1, "", "srun", "true"); out != (Output{}) {
		t.Errorf("without it: %+v", out)
	}
}

func TestHealthyNamesADrainedNode(t *testing.T) {
	l := Use(t)
	l.Run(Root, "", "scontrol", "update", "NodeName=n2", "State=DRAIN", "Reason=on purpose")
	defer l.Run(Root, "", "scontrol", "update", "NodeName=n2", "State=RESUME")
	if err := l.Healthy(); err == nil || err.Error() != "n2 is drained: on purpose" {
		t.Errorf("Healthy() = %v", err)
	}
}
