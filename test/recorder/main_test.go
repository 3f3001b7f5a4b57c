// Package recorder_test reads what the recorder keeps of real jobs: on the
// machine's kernel with no cgroup plugin, and on a stock kernel with each of Slurm's.
package recorder_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/internal/capture/journal"
	"github.com/jobcrash/jobcrash/internal/capture/observation"
	"github.com/jobcrash/jobcrash/internal/capture/recorder"
	"github.com/jobcrash/jobcrash/internal/stack/symbols"
	"github.com/jobcrash/jobcrash/internal/stack/unwind"
	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/lab/vm"
)

func TestMain(m *testing.M) {
	lab.Main(m, lab.Options{RiskOverwrite: true}, lab.Options{Cgroups: lab.CgroupsV2}, lab.Options{Cgroups: lab.CgroupsV1, Long: true})
}

// useOnce is for what cannot depend on Slurm's cgroup plugin, since emulation is slow.
func useOnce(t *testing.T) *lab.T {
	l := lab.Use(t)
	if l.Options.Cgroups != lab.NoCgroups {
		t.Skip("runs on the cluster with no cgroup plugin")
	}
	return l
}

// useEach is for what does depend on it, but is too slow in the VM for CI.
func useEach(t *testing.T) *lab.T {
	l := lab.Use(t)
	if l.Options.Cgroups != lab.NoCgroups {
		lab.Long(t)
	}
	return l
}

func victim(l *lab.T, flags ...string) string {
	return l.Compile(lab.Program{Source: "testdata/victim.c", Flags: flags})
}

// scaled is a count that emulation can afford.
func scaled(count int) string {
	if vm.Inside() {
		count /= 50
	}
	return strconv.Itoa(count)
}

// heldJob runs on n1, and waits at the end of its script so that its recording
// can be read before the epilog takes it.
type heldJob struct {
	*lab.TestJob
	t *testing.T
	l *lab.T
}

func submit(t *testing.T, l *lab.T, user lab.User, script string, args ...string) heldJob {
	t.Helper()
	script = "mkfifo gate; exec 9<>gate; ulimit -c 0\n" + script + "\necho held; read <&9"
	return heldJob{l.Submit(user, l.Dir(user), script, append(args, "--nodelist=n1")...), t, l}
}

func (j heldJob) spool() string { return filepath.Join(j.l.Spool("n1"), "job.n1."+j.ID) }

// proceed ends the script's next "read <&9".
func (j heldJob) proceed() {
	j.t.Helper()
	if err := os.WriteFile(filepath.Join(j.Dir, "gate"), []byte("\n"), 0); err != nil {
		j.t.Fatal(err)
	}
}

// recorded is a job's files as the epilog finds them.
type recorded struct {
	observation.Summary
	t         *testing.T
	file      []byte
	processes []*observation.Process
	steps     []journal.Step
	modules   *symbols.Cache
}

// readSpool stops a recorder as the epilog would, and leaves the epilog nothing to archive.
func readSpool(t *testing.T, dir string) *recorded {
	t.Helper()
	if err := recorder.Stop(dir); err != nil {
		t.Fatal(err)
	}
	r := &recorded{Summary: observation.ReadSummary(dir), t: t, steps: journal.Read(dir).Steps, modules: symbols.NewCache(symbols.Options{})}
	r.file, _ = os.ReadFile(filepath.Join(dir, observation.FileName)) // there may be none
	var err error
	if r.processes, err = observation.Read(bytes.NewReader(r.file), int64(len(r.file))); err != nil {
		t.Fatal(err)
	}
	if err := os.RemoveAll(dir); err != nil {
		t.Fatal(err)
	}
	return r
}

func (j heldJob) read() *recorded {
	j.t.Helper()
	j.AwaitOutput("held\n")
	r := readSpool(j.t, j.spool())
	j.proceed()
	if end := j.Wait(); end.State != "COMPLETED" && end.State != "OUT_OF_MEMORY" {
		j.t.Errorf("the job ended as %+v", end)
	}
	return r
}

func record(t *testing.T, l *lab.T, script string, args ...string) *recorded {
	t.Helper()
	return submit(t, l, lab.User1, script, args...).read()
}

// with returns the processes that had these arguments after their name.
func (r *recorded) with(args string) (found []*observation.Process) {
	for _, p := range r.processes {
		if len(p.Args) > 0 && strings.Join(p.Args[1:], " ") == args {
			found = append(found, p)
		}
	}
	return found
}

func (r *recorded) only(args string) *observation.Process {
	r.t.Helper()
	found := r.with(args)
	if len(found) != 1 {
		for _, p := range r.processes[:min(len(r.processes), 40)] {
			r.t.Logf("%d %s %q", p.PID, p.Executable, p.Args)
		}
		r.t.Fatalf("%d processes have the arguments %q; %+v", len(found), args, r.Summary)
	}
	return found[0]
}

// stacks returns the functions of each of an event's threads.
func (r *recorded) stacks(e observation.Event) (threads [][]string) {
	r.t.Helper()
	s, err := e.Load()
	if err != nil {
		r.t.Fatal(err)
	}
	space := r.modules.Space(s)
	for _, thread := range s.Threads {
		var functions []string
		for _, f := range unwind.Thread(space, s, thread).Frames {
			functions = append(functions, f.Function)
		}
		threads = append(threads, functions)
	}
	return threads
}

// wantEnd checks a process's status, and that each thread in turn was in a
// function; "" stands for any.
func (r *recorded) wantEnd(p *observation.Process, status uint32, functions ...string) {
	r.t.Helper()
	if p.Status == nil {
		r.t.Fatalf("%q has no status", p.Args)
	}
	if *p.Status != status {
		r.t.Errorf("%q has status %#x, not %#x", p.Args, *p.Status, status)
	}
	threads := r.stacks(p.Events[len(p.Events)-1])
	if !slices.EqualFunc(threads, functions, func(stack []string, f string) bool { return f == "" || slices.Contains(stack, f) }) {
		r.t.Errorf("%q ended in %q, not %q", p.Args, threads, functions)
	}
}

func (r *recorded) wantGap(text, setting string) {
	r.t.Helper()
	if r.Complete || !slices.ContainsFunc(r.Gaps, func(g observation.Gap) bool {
		return strings.Contains(g.Message, text) && g.Setting == setting
	}) {
		r.t.Errorf("no gap says %q and names %q: %+v", text, setting, r.Summary)
	}
}
