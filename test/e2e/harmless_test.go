package e2e_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/probe"
)

const describeProcess = `
cat >describe <<'END'
grep -v 'core file' /proc/self/limits
grep -E '^(Sig(Blk|Ign|Pnd)|ShdPnd|Umask|Groups|NoNewPrivs|Cpus_allowed_list|CapEff)' /proc/self/status
cat /proc/self/oom_score_adj; nice; chrt -p $$ | cut -d: -f2
ls /proc/self/fd
env | sort
END
sh describe; echo ---; srun sh describe; echo complaint >&2`

// These differ between any two jobs.
var perJob = regexp.MustCompile(`(?m)^(SLURM_(JOB_?ID|TASK_PID|\w+_PORT|JOB_(START|END)_TIME|JOB_SLUID))=.*$`)

func TestJobIsTheSameWithAndWithoutThePlugin(t *testing.T) {
	l := lab.Use(t)
	dir := l.Dir(lab.User1)
	run := func() string {
		job := l.Submit(lab.User1, dir, describeProcess, "--nodelist=n1")
		if end := probe.Settle(l, job); end.State != "COMPLETED" {
			t.Fatalf("the job ended as %+v", end)
		}
		return perJob.ReplaceAllString(job.Output(), "$1")
	}
	with := run()
	l.SetPlugin(false)
	without := run()
	wantText(t, "the output", without, "Max open files", "SigIgn", "SLURM_STEP_ID=0", "complaint")
	if diff := cmp.Diff(strings.Split(without, "\n"), strings.Split(with, "\n")); diff != "" {
		t.Errorf("without (-) and with (+) the plugin:\n%s", diff)
	}
}

func TestSuccessLeavesNothing(t *testing.T) {
	l := lab.Use(t)
	before := l.Run(lab.Root, "/", "jobcrash", "list", "--limit=0").Stdout
	script := "srun grep -q nothing /etc/hosts; srun --overlap sleep 600 &\n" +
		lab.MPICH.UnderMpiexec().Finishing().Command + " " + halo(l, lab.MPICH) + " -1"
	job := l.Submit(lab.User1, l.Dir(lab.User1), "export SLURM_OVERLAP=1\n"+script, twoByTwo...)
	if end := job.Wait(); end.State != "COMPLETED" {
		t.Fatalf("the job ended as %+v", end)
	}
	probe.NotArchived(t, l, job)
	for _, node := range lab.Nodes {
		if left, _ := os.ReadDir(l.Spool(node)); len(left) > 0 {
			t.Errorf("the spool of %s holds %v", node, left)
		}
	}
	if after := l.Run(lab.Root, "/", "jobcrash", "list", "--limit=0").Stdout; after != before {
		t.Errorf("the store changed:\n%s", cmp.Diff(before, after))
	}
}

func TestOptingOut(t *testing.T) {
	t.Parallel()
	t.Run("sbatch", func(t *testing.T) {
		l := lab.Use(t)
		job := l.Submit(lab.User1, l.Dir(lab.User1), "ulimit -c; srun -N1 -n1 "+probe.Serial(l), "--nodes=2", "--jobcrash=off")
		probe.NotArchived(t, l, job)
		if cores := coresIn(t, job.Dir); len(cores) > 0 || !strings.HasPrefix(job.Output(), "0\n") {
			t.Errorf("cores %q, output %q", cores, job.Output())
		}
	})
	t.Run("one step", func(t *testing.T) {
		l := lab.Use(t)
		job := l.Submit(lab.User1, l.Dir(lab.User1), "srun --jobcrash=off "+probe.Serial(l)+"; true")
		probe.NotArchived(t, l, job)
		if cores := coresIn(t, job.Dir); len(cores) > 0 {
			t.Errorf("the step wrote %q", cores)
		}
	})
	for _, command := range []string{"srun --jobcrash=off", "salloc --jobcrash=OFF srun"} {
		t.Run(command, func(t *testing.T) {
			l := lab.Use(t)
			dir := l.Dir(lab.User1)
			id := l.Run(lab.User1, dir, append(strings.Fields(command), "sh", "-c", "printf $SLURM_JOB_ID; exec "+probe.Serial(l))...).Stdout
			l.Await("the job to end", func() bool { return l.Run(lab.User1, dir, "squeue", "-h", "-j", id).Stdout == "" })
			out := l.Run(lab.User1, dir, "jobcrash", "show", "--wait=0", id)
			if !strings.Contains(out.Stderr, "not in the store") || len(coresIn(t, dir))+len(probe.Leftovers(l, id)) > 0 {
				t.Errorf("job %s: %+v, cores %q, spool %q", id, out, coresIn(t, dir), probe.Leftovers(l, id))
			}
		})
	}
	t.Run("a wrong value", func(t *testing.T) {
		l := lab.Use(t)
		wantText(t, "srun", l.Run(lab.User1, "/", "srun", "--jobcrash=maybe", "true").Stderr, `on or off, not "maybe"`)
	})
}
