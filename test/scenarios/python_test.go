package scenarios_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/probe"
)

const extension = "../../internal/stack/python/testdata/solver.c"

// announce is the Python with which a process says that it is about to block.
const announce = `os.write(1, b"blocks: %d\n" % os.getpid())`

var announced = regexp.MustCompile(`blocks: (\d+)\n`)

// awaitPython waits until that many processes have blocked, and the recorders follow them.
func (s stage) awaitPython(job *lab.TestJob, processes int) {
	s.awaitBlocked(job, "blocks: ", processes)
	for _, m := range announced.FindAllStringSubmatch(job.Output(), -1) {
		pid, _ := strconv.Atoi(m[1]) // it has only digits
		probe.AwaitPython(s.T, pid)
	}
}

// open lets the process go on that reads the job's gate.
func (s stage) open(job *lab.TestJob) {
	if err := os.WriteFile(filepath.Join(job.Dir, "gate"), nil, 0); err != nil {
		s.t.Fatal(err)
	}
}

// faulthandler is for the test in which the recorder copies no frames.
const faulthandler = " -X faulthandler"

// failRank has rank 2 run a statement while the others wait for it.
func (s stage) failRank(statement, prefix, flags string) *lab.TestJob {
	library := s.Compile(lab.Program{Source: extension, Flags: []string{"-shared", "-fPIC", "-I/usr/include/python3.11"}})
	job := s.submit(`mkfifo gate; cp ` + library + ` solver.so; cat >app.py <<'END'
from mpi4py import MPI
import os, solver
def löse():
    ` + statement + `
world = MPI.COMM_WORLD; ` + announce + `
if world.rank != 2:
    world.Sendrecv(bytearray(1), 2, 0, bytearray(1), 2, 0)
for sender in (0, 1, 3):
    world.Recv(bytearray(1), sender)
open("gate").read(); löse()
END
` + srun + prefix + lab.OpenMPI.Python + flags + " app.py")
	if flags == faulthandler {
		s.awaitBlocked(job, "blocks: ", 4)
	} else {
		s.awaitPython(job, 4)
	}
	s.open(job)
	return job
}

// wantLines checks that these ranks have a frame on a line of a script, and that no Python frames are missing.
func (s stage) wantLines(report *probe.Report, script string, line int, ranks ...int) {
	s.t.Helper()
	onLine := func(f probe.Frame) bool { return filepath.Base(f.File) == script && f.Line == line }
	for _, rank := range ranks {
		if !slices.ContainsFunc(report.Ranks, func(r probe.Rank) bool { return r.Rank == rank && slices.ContainsFunc(r.Frames, onLine) }) {
			s.t.Errorf("rank %d is not at %s:%d:\n%s", rank, script, line, report.Text)
		}
	}
	if report.HasGap("Python frames") {
		s.t.Errorf("Python frames are missing: %v", report.Gaps)
	}
}

func TestPythonCaller(t *testing.T) {
	caller := fmt.Sprintf("in pack (solver.c:%d), called from löse (app.py:4)", probe.Line(t, extension, "the fault"))
	// Without BTF the recorder can load no program. No other test may run meanwhile.
	t.Run("from the output", func(t *testing.T) {
		s := stage{lab.Use(t), t}
		for _, node := range lab.Nodes {
			s.Shell(node, "mount -t tmpfs none /sys/kernel/btf")
			defer s.Shell(node, "umount /sys/kernel/btf")
		}
		job := s.failRank("solver.crash()", "prlimit --core=0 ", faulthandler)
		report := s.raises(job, "", "rank 2 on n2 died of SIGSEGV", caller, "app.py:10", "MPI_Sendrecv", "(Python frames missing)")
		if !strings.Contains(report.Text, `"from_output": true`) || !report.HasGap("Python frames of pid") ||
			!report.HasGap("could not copy the Python frames of processes as they ended: the kernel does not describe its types") {
			t.Errorf("the frames are not from the output, or no gap says why:\n%s", report.Text)
		}
	})
	for name, prefix := range map[string]string{"from the core": "", "from the recorder": "prlimit --core=0 "} {
		t.Run(name, func(t *testing.T) {
			s := parallel(t)
			job := s.failRank("solver.crash()", prefix, "")
			report := s.raises(job, "", "rank 2 on n2 died of SIGSEGV", caller, "app.py:10", "app.py:7", "MPI_Sendrecv")
			if report.Origin(t).Core != (prefix == "") || strings.Contains(report.Text, `"from_output": true`) {
				t.Errorf("the frames are not %s:\n%s", name, report.Text)
			}
			s.wantLines(report, "app.py", 7, 0, 1, 3)
			if tree := probe.Jobcrash(t, s.T, job, "show", job.ID); strings.Contains(tree, "_PyEval") {
				t.Errorf("the interpreter's frames are not folded:\n%s", tree)
			}
			s.says(job, []string{"show", "--full", job.ID}, "_PyEval_EvalFrameDefault", "löse")
			s.says(job, []string{"stacks", "--debug-dir", "/usr/lib/debug", job.ID}, "löse", "app.py:4")
			s.says(job, []string{"report", "--format", "md", job.ID}, "löse at app.py:4\n")
		})
	}
}

func TestPythonRanksThatWait(t *testing.T) {
	for name, c := range map[string]struct{ statement, flags string }{
		"abort": {"world.Abort(3)", ""},
		"raise": {"raise KeyError('dx')", " -m mpi4py"},
	} {
		t.Run(name, func(t *testing.T) {
			s := replayed(t)
			report := probe.Show(t, s.T, s.failRank(c.statement, "", c.flags))
			s.wantLines(report, "app.py", 7, 0, 1, 3)
			s.wantLines(report, "app.py", 4, 2)
		})
	}
}

func TestPythonThatSlurmEnds(t *testing.T) {
	// A file's name may be any text, which is read from memory.
	const secret = "hunter2-0f3a9c71d2e84b56"
	const script = `export API_TOKEN=` + secret + `; cat >app.py <<'END'
import os, threading, time
def load():
    arrived.set(); threading.Event().wait()
arrived = threading.Event()
threading.Thread(target=load).start()
arrived.wait(); ` + announce + `
exec(compile("time.sleep(1e6)", "/run/" + os.environ["API_TOKEN"] + "/step.py", "exec"))
END
`
	for name, c := range map[string]struct {
		launcher string
		ranks    int
		end      func(*lab.TestJob)
	}{
		"cancelled": {"srun ", 4, (*lab.TestJob).Cancel},
		"timeout":   {"", 1, (*lab.TestJob).Expire},
	} {
		t.Run(name, func(t *testing.T) {
			if name == "timeout" {
				lab.Long(t)
			}
			s := parallel(t)
			job := s.submit(script + c.launcher + "/usr/bin/python3 app.py")
			s.awaitPython(job, c.ranks)
			c.end(job)
			if report := probe.Show(t, s.T, job); report.HasGap("Python frames") || strings.Contains(report.Text, secret) {
				t.Errorf("frames are missing, or show the secret:\n%s", report.Text)
			}
			s.says(job, []string{"stacks", job.ID}, "app.py:7", "step.py:1", "load", "app.py:3")
		})
	}
}

func TestPythonWorkersThatTorchrunEnds(t *testing.T) {
	s := replayed(t)
	job := s.submit("mkfifo gate; ulimit -c 0; export PYTHONUNBUFFERED=1\n"+here("train.py", `import os, time, torch.distributed as dist
dist.init_process_group("gloo"); dist.barrier(); `+announce+`
if dist.get_rank() == 1: open("gate").read(); os.abort()
time.sleep(1e6)`)+
		`srun bash -c 'exec `+torchrun+`--nnodes=2 --node_rank=$SLURM_PROCID --master_addr=n1 --master_port=29517 --nproc_per_node=2 train.py'`,
		"--nodelist=n1,n2", "--ntasks-per-node=1")
	s.awaitPython(job, 4)
	s.open(job)
	// torchrun ends the other worker of that node, and then waits for the other node.
	job.AwaitOutput("failed (exitcode")
	job.Cancel()
	report := probe.Show(t, s.T, job)
	s.wantLines(report, "train.py", 3, 1)
	s.wantLines(report, "train.py", 4, 0, 2, 3)
}
