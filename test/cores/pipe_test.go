package cores_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/jobcrash/jobcrash/test/coretest"
	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/probe"
)

// usePipe installs the settings in contrib. The kernel starts a handler on the
// lab's login node, from which nsenter takes it to the compute node.
func usePipe(t *testing.T, l *lab.T, capture string) {
	t.Helper()
	configure(l, capture)
	for line := range strings.Lines(string(coretest.Read(t, "../../contrib/60-jobcrash.conf"))) {
		if name, value, ok := strings.Cut(strings.TrimSpace(line), " = "); ok {
			onNode := fmt.Sprintf("/usr/bin/nsenter -t %d -m -u %s", l.SlurmdPID(node), lab.Prefix)
			sysctl(t, name, strings.Replace(value, "/usr/local", onNode, 1))
		}
	}
}

func TestPipeWithManyRanksAtOnce(t *testing.T) {
	lab.Long(t)
	l := lab.Use(t)
	usePipe(t, l, "")
	const ranks = 16
	job := submit(l, fmt.Sprintf("touch barrier; srun --overcommit --kill-on-bad-exit -n %d %s 4", ranks, crasher(l)))
	r := probe.Show(t, l, job)
	wantStacks(t, r, ranks)
	wantOneGap(t, r, "capture.full_cores", fmt.Sprintf("each of %d processes", ranks-2))
	if full, slim := archivedCores(t, l, job, 4*mib); full != 2 || slim != ranks-2 {
		t.Errorf("%d full and %d slim cores", full, slim)
	}
	if raw := glob(t, job.Dir, "core*"); len(raw) > 0 {
		t.Errorf("nobody asked for %q", raw)
	}
}

func TestPipeKeepsOnlyWhatIsTheJobs(t *testing.T) {
	l := lab.Use(t)
	dir, earlier := l.Dir(lab.User1), l.Dir(lab.Root)
	usePipe(t, l, fmt.Sprintf("earlier_pattern = '|/bin/dd bs=64K of=%s/%%e.%%u.%%s.%%d'", earlier))
	sysctl(t, "fs.suid_dumpable", "2")
	program := coretest.Read(t, crasher(l))
	for _, name := range []string{"outsider", "setuid", "off", "session"} {
		coretest.Write(t, filepath.Join(dir, name), program)
	}
	check(t, os.Chown(filepath.Join(dir, "setuid"), lab.User2.UID, lab.User2.GID))
	check(t, os.Chmod(filepath.Join(dir, "setuid"), 0o755|os.ModeSetuid))
	job := l.Submit(lab.User1, dir, `./setuid 1; srun --jobcrash=off ./off 1; env -i setsid --fork --wait ./session 1
		echo waiting; until [ -e go ]; do sleep 0.2; done; exit 1`, "--nodelist="+node)
	job.AwaitOutput("waiting")
	l.Exec(lab.Command{
		User: lab.User1, Node: node, Dir: dir, Args: []string{"./outsider", "1"},
		Env: []string{"SLURM_JOB_ID=" + job.ID, "SLURMD_NODENAME=" + node},
	})
	coretest.Write(t, filepath.Join(dir, "go"), nil)
	probe.Settle(l, job)

	probe.Jobcrash(t, l, job, "extract", job.ID, "x")
	if kept := glob(t, dir, "x/cores/*"); len(kept) != 1 || coretest.Open(t, kept[0]).Command != "session" {
		t.Errorf("the archive has %q", kept)
	}
	for name, mode := range map[string]int{"outsider": 1, "off": 1, "setuid": 2} {
		core := coretest.Open(t, fmt.Sprintf("%s/%s.%d.11.%d", earlier, name, lab.User1.UID, mode))
		if core.Command != name || core.Missing > 0 {
			t.Errorf("for %s the earlier handler got a core of %s that lacks %d bytes", name, core.Command, core.Missing)
		}
	}
	if passed := glob(t, earlier, "*"); len(passed) != 3 {
		t.Errorf("the earlier handler got %q", passed)
	}
}

func TestPipeLimitsAndTheUsersOwnCore(t *testing.T) {
	lab.Long(t)
	l := lab.Use(t)
	usePipe(t, l, "earlier_pattern = 'core.%e.%p'\ncore_limit = '4 MiB'")
	job := submit(l, "ulimit -c unlimited; srun "+crasher(l)+" 6")
	r := probe.Show(t, l, job)
	wantStacks(t, r, 1)
	wantOneGap(t, r, "capture.core_limit", "slim")
	own := fmt.Sprintf("%s/core.crash.%d", job.Dir, r.Origin(t).PID)
	info, err := os.Stat(own)
	check(t, err)
	if coretest.Open(t, own).Missing > 0 || info.Size() < 6*mib || int(info.Sys().(*syscall.Stat_t).Uid) != lab.User1.UID {
		t.Errorf("the user's core is cut or not theirs: %+v", info.Sys())
	}
}

func TestPipeCutShortBySIGKILL(t *testing.T) {
	l := lab.Use(t)
	usePipe(t, l, "")
	// No more than this: the kernel walks untouched pages without looking for signals.
	job := submit(l, "srun sh -c 'echo $$ >pid; exec "+crasher(l)+" 1 8'")
	l.Await("the whole core to be under way", func() bool { return len(glob(t, l.Spool(node), "job.*/cores/*.whole")) > 0 })
	pid, err := strconv.Atoi(strings.TrimSpace(string(coretest.Read(t, job.Dir+"/pid"))))
	check(t, err)
	check(t, syscall.Kill(pid, syscall.SIGKILL))
	r := probe.Show(t, l, job)
	wantStacks(t, r, 1)
	wantOneGap(t, r, "", "killed while it was written")
}

func TestPipeCutShortByAFullSpool(t *testing.T) {
	lab.Long(t)
	l := lab.Use(t)
	usePipe(t, l, "")
	spool := smallDisk(t, l, lab.NodeSpool, "size=16M,mode=700")
	job := submit(l, "srun "+crasher(l)+" 20")
	job.Wait()
	l.Await("the spool to empty", func() bool { return len(glob(t, spool, "*."+node+".*")) == 0 })
	r := probe.Show(t, l, job)
	wantStacks(t, r, 1)
	wantOneGap(t, r, "spool", "slim")
}

func TestPipeWithABrokenConfiguration(t *testing.T) {
	lab.Long(t)
	l := lab.Use(t)
	usePipe(t, l, "not TOML")
	// Reading this core to its end would take hours.
	job := submit(l, "srun "+crasher(l)+" 1 10000; echo status $?")
	if end := job.Wait(); end.State != "COMPLETED" || !strings.Contains(job.Output(), "status 139") {
		t.Errorf("the job ended as %+v", end)
	}
}
