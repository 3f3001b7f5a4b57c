// Package madeup writes the parts of jobs that no test cluster could run: very
// large ones, and ones whose clocks disagree. They go through the real writer.
package madeup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jobcrash/jobcrash/archive"
)

// Start is when every made-up job starts.
var Start = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)

// Rank is how one rank ends.
type Rank struct {
	// OneThread leaves out the worker that each rank has beside Stack.
	OneThread bool
	// Stack is innermost first: "function:line" in the program, "MPI_Name" or
	// "ucp_name" in the MPI library, "ucs_name" in UCX, "gomp_name" in OpenMP's library,
	// "function@line" in a Python script,
	// "Py" names in its interpreter, and any other word in the C library. A
	// last word of "..." marks it truncated.
	Stack  string
	Status archive.Status
	After  time.Duration // Start, by its node's clock
	Env    []string

	Call *archive.Call
	// Worker is the stack of a second thread, in place of the usual one.
	Worker string
	// Living means that it was only looked at. Still is for how long it had not moved by then.
	Living, Moving, Stopped bool
	Still                   time.Duration
}

// Victim waits in MPI until it is killed.
var Victim = Rank{Stack: "poll ucp_progress MPI_Waitall exchange:141 main:9 __libc_start_main", Status: 9, After: time.Minute}

// Job is a job whose ranks srun started.
type Job struct {
	ID             uint32
	Nodes, PerNode int
	Rank           func(n int) Rank
	Output         string
	// Running makes each part one that was stored while the job ran.
	Running bool
}

// Part returns what the nth node saw.
func (j Job) Part(node int) *archive.Part {
	name := fmt.Sprintf("n%04d", node)
	b := archive.NewBuilder(&archive.Part{
		ID: fmt.Sprintf("%s.%d.%d.a", name, Start.Unix(), Start.Add(time.Hour).Unix()), Start: Start, End: Start.Add(time.Hour),
		Job:  archive.Job{Cluster: "lab", ID: j.ID, UID: 1000, User: "user1", Name: "tide", Nodes: fmt.Sprintf("n[0000-%04d]", j.Nodes-1)},
		Node: archive.Node{Name: name, Hostname: name, Arch: "amd64", Kernel: "6.1.0", CPUs: j.PerNode},
		Modules: []archive.Module{
			{Path: "/work/tide", BuildID: "01"},
			{Path: "/usr/lib/libmpich.so.12", BuildID: "02", MPI: &archive.MPIBuild{Vendor: "MPICH", Version: "4.0.2"}},
			{Path: "/usr/lib/libc.so.6", BuildID: "03"},
			{Path: "/usr/lib/libucs.so.0", BuildID: "04"},
			{Path: "/usr/lib/libgomp.so.1", BuildID: "05"},
		},
	})
	if node == 0 && j.Output != "" {
		b.Texts = []archive.Text{{Kind: archive.TextOutput, Path: "/work/out", Size: int64(len(j.Output)), Head: []byte(j.Output)}}
	}
	if j.Running {
		b.Ending = &archive.Ending{Reason: archive.EndingNone, Time: Start.Add(time.Minute)}
	}
	step := archive.Step{ID: "0", Start: Start, Args: []string{"/work/tide"}, NodeCount: j.Nodes, TaskCount: j.Nodes * j.PerNode}
	helper := b.AddStack(stack("futex_wait worker:30 start_thread clone3"))
	for local := range j.PerNode {
		n, pid := node*j.PerNode+local, 1000+4*local
		r := j.Rank(n)
		exit := &archive.Exit{Time: Start.Add(r.After), Status: r.Status}
		snapshot := archive.Snapshot{
			Source: archive.SourceRecorder, Time: exit.Time,
			Threads: []archive.Thread{{ID: pid, Stack: b.AddStack(stack(r.Stack))}, {ID: pid + 1, Stack: helper}},
		}
		if snapshot.Threads[0].Call, snapshot.Moving, snapshot.Stopped = r.Call, r.Moving, r.Stopped; r.Still > 0 {
			snapshot.StillSince = snapshot.Time.Add(-r.Still)
		}
		if r.Worker != "" {
			snapshot.Threads[1].Stack = b.AddStack(stack(r.Worker))
		} else if r.OneThread {
			snapshot.Threads = snapshot.Threads[:1]
		}
		if r.Living {
			snapshot.Live, exit = true, nil
		} else if signal := r.Status.Signal(); signal != 0 {
			snapshot.Signal = &archive.Signal{Number: signal, Code: 1}
		}
		number := strconv.Itoa(n)
		own := append([]string{"PMI_RANK=" + number, "SLURM_PROCID=" + number, "SLURM_TASK_PID=" + strconv.Itoa(pid)}, r.Env...)
		step.Tasks = append(step.Tasks, archive.Task{ID: n, PID: pid, Dir: "/work", Exit: exit})
		b.Processes = append(b.Processes, archive.Process{
			PID: pid, Start: Start, Step: "0", Executable: "/work/tide", Args: step.Args, Env: b.AddEnv(own),
			Rank: &archive.Rank{Number: n, Size: step.TaskCount, Variable: "PMI_RANK"}, Modules: b.AddModuleSet([]int{0, 1, 2}),
			Snapshots: []archive.Snapshot{snapshot}, Exit: exit, Dir: "/work", CPUs: strconv.Itoa(local),
		})
	}
	// Adding these to each rank's own would give the same, and take most of the time.
	for i, own := range b.Environments {
		b.Environments[i] = slices.Sorted(slices.Values(slices.Concat(own, settings())))
	}
	b.Steps = []archive.Step{step}
	return b.Part
}

// settings are the variables that every rank has.
var settings = sync.OnceValue(func() (environ []string) {
	for i := range 100 {
		environ = append(environ, fmt.Sprintf("SETTING_%d=/opt/software/package-%d/lib", i, i))
	}
	return environ
})

func stack(text string) (s archive.Stack) {
	text, s.Truncated = strings.CutSuffix(text, "...")
	for _, word := range strings.Fields(text) {
		f := archive.Frame{Module: 2, Function: word, Offset: uint64(len(word))}
		if name, line, own := strings.Cut(word, ":"); own {
			f.Module, f.Function, f.File = 0, name, "/work/tide.c"
			f.Line, _ = strconv.Atoi(line)
			f.Offset = uint64(f.Line)
		} else if strings.HasPrefix(word, "MPI_") || strings.HasPrefix(word, "ucp_") {
			f.Module = 1
		} else if strings.HasPrefix(word, "ucs_") {
			f.Module = 3
		} else if strings.HasPrefix(strings.ToLower(word), "gomp_") {
			f.Module = 4
		} else if name, line, isPython := strings.Cut(word, "@"); isPython {
			f = archive.Frame{Module: archive.None, Function: name, File: "/work/app.py", Python: true}
			f.Line, _ = strconv.Atoi(line)
		} else if strings.HasPrefix(strings.TrimPrefix(word, "_"), "Py") {
			f.Module = 0
		}
		s.Frames = append(s.Frames, f)
	}
	return s
}

// File writes the job as one archive, and returns its path.
func (j Job) File(t testing.TB) string {
	t.Helper()
	parts := make([]*archive.Part, j.Nodes)
	for node := range parts {
		parts[node] = j.Part(node)
	}
	return File(t, parts...)
}

// File writes an archive of these parts, and returns its path.
func File(t testing.TB, parts ...*archive.Part) string {
	t.Helper()
	f, err := os.Create(filepath.Join(t.TempDir(), "job.zip"))
	if err != nil {
		t.Fatal(err)
	}
	w := archive.NewWriter(f)
	for _, p := range parts {
		err = errors.Join(err, w.WritePart(p))
	}
	if err := errors.Join(err, w.Close(), f.Close()); err != nil {
		t.Fatal(err)
	}
	return f.Name()
}

// Except returns ranks that are all victims but those given.
func Except(odd map[int]Rank) func(int) Rank {
	return func(n int) Rank {
		if r, ok := odd[n]; ok {
			return r
		}
		return Victim
	}
}
