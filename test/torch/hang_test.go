package torch_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/probe"
)

func (s stage) sleeper() string { return "load_batch " + s.at("train.py", "time.sleep") }

func TestTheSleeperIsNamed(t *testing.T) {
	s := parallel(t)
	job := s.submit(onOneNode + "all_reduce &\necho $! >agent\nwait")
	pids := s.awaitHang(3)
	s.blamesRank1(probe.Parse(t, probe.Jobcrash(t, s.T, job, "snapshot", "--json", job.ID)), "none", pids, s.sleeper(), "all_reduce")

	agent, err := os.ReadFile(s.dir + "/agent")
	if err != nil {
		t.Fatal(err)
	}
	out := s.Exec(lab.Command{User: lab.User1, Node: "n1", Dir: s.dir, Args: []string{"jobcrash", "snapshot", "--json", "--pid", strings.TrimSpace(string(agent))}})
	s.blamesRank1(probe.Parse(t, out.Stdout), "none", pids, s.sleeper(), "all_reduce")

	s.cancel(job, pids)
	s.blamesRank1(probe.Show(t, s.T, job), "cancelled", pids, s.sleeper(), "all_reduce")
}

func TestTimeLimit(t *testing.T) {
	lab.Long(t)
	s := parallel(t)
	job := s.submit(onTwoNodes + "all_reduce")
	pids := s.awaitHang(4)
	job.Expire()
	s.blamesRank1(probe.Show(t, s.T, job), "timeout", pids, s.sleeper(), "all_reduce")
}

func TestRunWithATimeout(t *testing.T) {
	lab.Long(t)
	s := parallel(t)
	// A busy machine may need longer to start the workers.
	for limit := 15; ; limit *= 2 {
		script := fmt.Sprintf("%sjobcrash run --timeout %ds -o runs -- %s all_reduce", s.env, limit, onOneNode)
		out := s.Exec(lab.Command{User: lab.User1, Node: "n1", Dir: s.dir, Args: []string{"bash", "-c", script}})
		if _, err := os.Stat(s.dir + "/ready.1"); err == nil || limit > 60 {
			t.Log(out.Stderr)
			break
		}
	}
	r := probe.Parse(t, s.Run(lab.User1, s.dir, "jobcrash", "show", "--json", "runs").Stdout)
	s.blamesRank1(r, "timeout", s.awaitHang(3), s.sleeper(), "all_reduce")
}

func TestHangs(t *testing.T) {
	for name, c := range map[string]struct {
		script  string
		workers int
		call    string
		program string
		line    string // of rank 1's
	}{
		"barrier":   {onOneNode + "barrier", 3, "barrier", "train.py", "time.sleep"},
		"monitored": {onOneNode + "monitored_barrier", 3, "monitored_barrier", "train.py", "time.sleep"},
		"objects":   {onOneNode + "all_gather_object", 3, "all_gather_object", "train.py", "time.sleep"},
		"async":     {onOneNode + "async", 3, "Work.wait", "train.py", "time.sleep"},
		"recv":      {onOneNode + "recv", 3, "ranks 0 and 2 wait", "train.py", "time.sleep"},
		"init":      {onOneNode + "init", 3, "init_process_group", "train.py", "time.sleep"},
		"new-group": {onOneNode + "new_group", 3, "new_group", "train.py", "time.sleep"},
		"ddp":       {onOneNode + "ddp", 3, "DistributedDataParallel", "train.py", "time.sleep"},
		"backward":  {onOneNode + "backward", 3, "backward", "train.py", "time.sleep"},
		"differ":    {onOneNode + "differ", 3, "broadcast", "train.py", "dist.broadcast"},
		"loader":    {onOneNode + "loader", 3, "all_reduce", "train.py", "next(batches)"},
		"two-nodes": {onTwoNodes + "all_reduce", 4, "all_reduce", "train.py", "time.sleep"},
		"srun":      {bySrun + "loader", 4, "all_reduce", "train.py", "next(batches)"},
		"spawn":     {python + " spawn.py", 3, "all_reduce", "spawn.py", "time.sleep"},
	} {
		t.Run(name, func(t *testing.T) {
			lab.Long(t)
			s := parallel(t)
			job := s.submit(c.script)
			pids := s.awaitHang(c.workers)
			s.blamesRank1(probe.Parse(t, probe.Jobcrash(t, s.T, job, "snapshot", "--json", job.ID)), "none", pids, c.call, s.at(c.program, c.line))
			s.cancel(job, pids)
			s.blamesRank1(probe.Show(t, s.T, job), "cancelled", pids, c.call, s.at(c.program, c.line))
		})
	}
}
