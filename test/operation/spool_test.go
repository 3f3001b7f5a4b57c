package operation_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/probe"
)

// mountSpool puts n1's spool in RAM until the test ends.
func mountSpool(t *testing.T, l *lab.T, size string) {
	l.Shell("n1", `mkdir -p -m 700 $1; mount -t tmpfs -o mode=700,size=$2 tmpfs $1`, lab.NodeSpool, size)
	t.Cleanup(func() { l.Shell("n1", "umount -l $1", lab.NodeSpool) })
}

func upload(l *lab.T) {
	l.Shell("n1", "jobcrash upload")
	l.Await("the spool to empty", func() bool { return l.Shell("n1", "ls $1", lab.NodeSpool) == "" })
}

func TestBacklogIsCountedAndItsBulkEvicted(t *testing.T) {
	l := lab.Use(t)
	file := l.Dir(lab.Root) + "/jobcrash.prom"
	top := fmt.Sprintf("metrics_file = %q\n", file)
	wantMetrics := func(lines ...string) {
		t.Helper()
		l.Await(fmt.Sprintf("the metrics %q", lines), func() bool {
			text, _ := os.ReadFile(file)
			return !slices.ContainsFunc(lines, func(line string) bool { return !strings.Contains(string(text), "\njobcrash_"+line+"\n") })
		})
	}
	breakStore(l, top, "")
	job := crash(l, lab.User1)
	awaitBacklog(l, job)
	wantMetrics("captures_total 1", "backlog_jobs 1", "gaps_total 0", "evicted_bulk_total 0")

	breakStore(l, top+"log_format = 'json'\n", "[retention]\nspool_bulk_age = '1ms'\n")
	wantMetrics("evicted_bulk_total 1")
	if log := l.EpilogLog("n1"); !strings.Contains(log, `"limit":"retention.spool_bulk_age"`) {
		t.Errorf("the log says %q", log)
	}
	if text, _ := os.ReadFile(file); strings.Contains(string(text), "upload_failures_total 0") {
		t.Errorf("no failure was counted:\n%s", text)
	}

	l.SetConfig(top + l.Config())
	upload(l)
	wantMetrics("captures_total 1", "backlog_jobs 0", "evicted_bulk_total 1", "spool_bytes 0")
	wantStacksAlone(t, probe.Show(t, l, job), "retention.spool_bulk_age")
	probe.Jobcrash(t, l, job, "fetch", "--wait=10h", job.ID)
}

func TestSpoolInRAMTakesAShareOfIt(t *testing.T) {
	l := lab.Use(t)
	mountSpool(t, l, "100%")
	file := l.Dir(lab.Root) + "/jobcrash.prom"
	l.SetConfig(fmt.Sprintf("metrics_file = %q\n%s[retention]\nspool_memory_percent = 2\nspool_size = '1 PiB'\n", file, l.Config()))
	upload(l)
	var kib, limit int64
	facts := l.Shell("n1", `awk '/^MemTotal:|^jobcrash_spool_limit_bytes/ { print $2 }' /proc/meminfo $1`, file)
	if _, err := fmt.Sscan(facts, &kib, &limit); err != nil || limit/1000 != kib<<10/100*2/1000 {
		t.Errorf("a node of %d KiB has a limit of %d bytes (%v)", kib, limit, err)
	}
}

func TestFullDiskLosesNothingSealed(t *testing.T) {
	l := lab.Use(t)
	mountSpool(t, l, "64m")
	breakStore(l, "", "")
	sealed := crash(l, lab.User1)
	awaitBacklog(l, sealed)
	running := l.Submit(lab.User1, l.Dir(lab.User1), hold+"srun "+probe.Serial(l)+"; exit 5", "--nodelist=n1")
	running.AwaitOutput("held")
	l.Shell("n1", "cat /dev/zero >$1/filler || true", lab.NodeSpool)
	release(l, running)
	healthy := l.Submit(lab.User1, l.Dir(lab.User1), "srun echo done", "--nodelist=n1")
	if a, b := running.Wait(), healthy.Wait(); a.ExitCode != 5 || b.State != "COMPLETED" || healthy.Output() != "done\n" {
		t.Errorf("the jobs ended as %+v and %+v", a, b)
	}
	l.Await("the loss to be logged", func() bool { return strings.Contains(l.EpilogLog("n1"), `job=`+running.ID+" error=") })
	l.SetConfig(l.Config())
	l.Shell("n1", "jobcrash upload")
	wantWhole(t, probe.Show(t, l, sealed))
	if out := l.Run(lab.User1, "/", "jobcrash", "show", "--json", running.ID); out.Status == 0 && len(probe.Parse(t, out.Stdout).Gaps) == 0 {
		t.Errorf("what was gathered on a full disk passes for whole:\n%s", out.Stdout)
	}
}

func TestNodesShareOneSpool(t *testing.T) {
	l := lab.Use(t)
	shared := l.Dir(lab.Root) + "/spool"
	l.SetConfig(strings.Replace(l.Config(), lab.NodeSpool, shared, 1))
	job := l.Submit(lab.User1, l.Dir(lab.User1), "srun sh -c 'mkdir $SLURM_PROCID; cd $SLURM_PROCID; exec "+probe.Serial(l)+"'", "--nodes=2")
	job.Wait()
	l.Await("the spool to empty", func() bool { return l.Shell("", "ls $1", shared) == "" })
	if r := probe.Show(t, l, job); len(r.Ranks) != 2 || !r.Ranks[0].Core || !r.Ranks[1].Core || len(r.Gaps) > 0 {
		t.Errorf("wrong report:\n%s", r.Text)
	}
}

func TestDeadNodeIsNamedAndTheOthersAreFetched(t *testing.T) {
	l := lab.Use(t)
	l.SetConfig(l.Config())
	job := l.Submit(lab.User1, l.Dir(lab.User1), `srun sh -c 'echo on $SLURMD_NODENAME; exec sleep 600'`, "--nodes=2", "--no-requeue")
	job.AwaitOutput("on n1")
	job.AwaitOutput("on n2")
	if err := l.KillNode("n2"); err != nil {
		t.Fatal(err)
	}
	if end := job.Wait(); end.State != "NODE_FAIL" {
		t.Errorf("the job ended as %+v", end)
	}
	l.Await("n1 to upload", func() bool { return l.Shell("n1", "ls $1", lab.NodeSpool) == "" })
	fetch := l.Run(job.User, job.Dir, "jobcrash", "fetch", "--wait=1s", "-o", "job.zip", job.ID)
	if fetch.Status != 0 || !strings.Contains(fetch.Stderr, "n2") {
		t.Errorf("fetch: %+v", fetch)
	}
	probe.Record(t, l, job.User, job.Dir, "job.zip")
	r := probe.Parse(t, probe.Jobcrash(t, l, job, "show", "--json", "job.zip"))
	if r.Verdict.Kind != "node-failure" || !slices.Equal(r.Verdict.Hosts, []string{"n2"}) || !slices.Equal(r.Job.MissingNodes, []string{"n2"}) ||
		len(r.Ranks) != 1 || r.Ranks[0].Host != "n1" || len(r.Ranks[0].Frames) == 0 {
		t.Errorf("wrong report:\n%s", r.Text)
	}

	if err := l.BootNode("n2"); err != nil {
		t.Fatal(err)
	}
	l.Shell("n2", "jobcrash upload")
	probe.Settle(l, job)
}

func TestRebootInMidGatheringLosesNothing(t *testing.T) {
	l := lab.Use(t)
	l.SetConfig(l.Config())
	job := l.Submit(lab.User1, l.Dir(lab.User1), "srun "+probe.Serial(l)+" 400", "--nodelist=n1", "--no-requeue")
	l.Await("the evidence to be sealed", func() bool { return strings.Contains(job.Output(), "jobcrash show") })
	if err := l.KillNode("n1"); err != nil {
		t.Fatal(err)
	}
	if err := l.BootNode("n1"); err != nil {
		t.Fatal(err)
	}
	wantWhole(t, probe.Show(t, l, job))
	probe.Jobcrash(t, l, job, "verify", job.ID)
}
