package matrix

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/lab/vm"
)

// Sources is the folder of the fault programs, as seen from the package under test.
var Sources = "testdata"

// Without --kill-on-bad-exit, which sites set, srun leaves the other ranks to hang.
const preamble = "export SLURM_KILL_BAD_EXIT=1\nulimit -s 8192\n"

// Start submits the case in a directory of its own, and does what it takes to end it.
func (c Case) Start(t *testing.T, l *lab.T, launcher lab.Launcher) *lab.TestJob {
	t.Helper()
	if err := l.Provide(launcher.MPI); err != nil {
		t.Fatal(err)
	}
	if c.Kind == "" || c.OthersRole == "finished" {
		launcher = launcher.Finishing()
	}
	dir := l.Dir(lab.User1)
	command := c.program(t, l, launcher.MPI, dir) + " " + cmp.Or(c.Fault, c.Name)
	for _, rank := range c.Ranks {
		command += " " + strconv.Itoa(rank)
	}
	args := []string{"--time=60", fmt.Sprint("--nodes=", c.nodes()), fmt.Sprint("--ntasks-per-node=", c.perNode())}
	if c.nodes() == 1 {
		args = append(args, "--nodelist="+lab.Nodes[0])
	}
	if c.Memory != "" {
		args = append(args, "--mem="+c.Memory)
	}
	if !l.Options.Unconfigured {
		args = append(args, "--export=ALL,RECORDED=1")
	}
	job := l.Submit(lab.User1, dir, preamble+fmt.Sprintf(cmp.Or(c.Script, "%s %s"), launcher.Command, command), args...)
	c.end(t, l, job)
	return job
}

// program returns the command that is one rank.
func (c Case) program(t *testing.T, l *lab.T, m lab.MPI, dir string) string {
	t.Helper()
	p := lab.Program{Source: filepath.Join(Sources, c.source()), MPI: m, Flags: c.Flags}
	switch {
	case c.Source == python:
		text, err := os.ReadFile(p.Source)
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, python), text, 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
		return m.Python + " -m mpi4py " + python
	case c.Source == "plain.c":
		p.MPI = lab.MPI{}
	case c.Static:
		p.Flags = slices.Concat(p.Flags, m.StaticFlags)
	}
	return l.Compile(p)
}

func (c Case) end(t *testing.T, l *lab.T, job *lab.TestJob) {
	t.Helper()
	if c.hangs() {
		var pids []int
		for rank := range c.size() {
			pids = append(pids, awaitMark(t, l, job, "stuck", rank))
		}
		l.AwaitBlocked(pids...) // a rank makes its mark just before the call that blocks
	}
	switch c.End {
	case ByItself:
		// Around a launcher, the job outlives the origin for as long as the archive takes.
		if len(c.Ranks) > 0 && (c.Output == "" || c.nodes() > 1) {
			cancelIfLeft(t, l, job, awaitMark(t, l, job, "pid", c.Ranks[0]))
		}
	case Cancel:
		job.Cancel()
	case TimeLimit:
		job.Expire()
	}
}

func cancelIfLeft(t *testing.T, l *lab.T, job *lab.TestJob, origin int) {
	t.Helper()
	l.Await("the origin to go", func() bool {
		// Intel's proxy leaves a zombie, which has a pid but no executable.
		_, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", origin))
		return err != nil
	})
	// Open MPI takes two seconds to end the others. The verdict must be the same
	// whichever comes first.
	deadline := time.Now().Add(launcherGrace())
	l.Await("the launcher to end the job", func() bool { return !running(job) || time.Now().After(deadline) })
	if running(job) {
		t.Log("the job outlived its origin, and is cancelled")
		l.Run(job.User, job.Dir, "scancel", job.ID) // which fails if it has just ended
	}
}

// launcherGrace is how long a launcher gets to end a job by itself.
func launcherGrace() time.Duration {
	if vm.Inside() {
		return 25 * time.Second
	}
	return 5 * time.Second
}

func running(job *lab.TestJob) bool {
	return slices.Contains([]string{"PENDING", "RUNNING"}, job.Records()[0].State)
}

// readMark returns the pid in a file of testdata/marks.h, or 0.
func readMark(job *lab.TestJob, what string, rank int) int {
	text, _ := os.ReadFile(filepath.Join(job.Dir, fmt.Sprint(what, ".", rank)))
	pid, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return pid
}

func awaitMark(t *testing.T, l *lab.T, job *lab.TestJob, what string, rank int) int {
	t.Helper()
	l.Await(fmt.Sprintf("the file %s.%d", what, rank), func() bool { return readMark(job, what, rank) != 0 || !running(job) })
	pid := readMark(job, what, rank)
	if pid == 0 {
		t.Fatalf("the job ended before rank %d wrote %s.%d", rank, what, rank)
	}
	return pid
}

// endOrphans ends the ranks that a launcher left running, which without cgroups Slurm cannot find.
func (c Case) endOrphans(job *lab.TestJob) {
	for rank := range c.size() {
		pid := readMark(job, "pid", rank)
		if dir, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", pid)); dir == job.Dir {
			_ = syscall.Kill(pid, syscall.SIGKILL) // it may just have ended
		}
	}
}
