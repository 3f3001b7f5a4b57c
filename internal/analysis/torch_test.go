package analysis_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/analysis/verdict"
	"github.com/jobcrash/jobcrash/internal/base/signals"
	"github.com/jobcrash/jobcrash/test/replay"
)

// hungWorkers is the recorded hang of three workers on gloo, for a test to change.
type hungWorkers struct {
	*archive.Part
	t       *testing.T
	workers []*archive.Process // by rank
}

func recordedWorkers(t *testing.T) hungWorkers {
	h := hungWorkers{Part: replay.Case{Test: "torch/TestTheSleeperIsNamed"}.Parts(t)[0], t: t, workers: make([]*archive.Process, 3)}
	for i := range h.Processes {
		if rank := h.Getenv(h.Processes[i].Env, "RANK"); rank != "" {
			h.workers[rank[0]-'0'] = &h.Processes[i]
		}
	}
	return h
}

func (h hungWorkers) expect(brief string, words ...string) {
	h.t.Helper()
	expectVerdict(h.t, analysis.Analyze(replay.Open(h.t, h.Part)).Verdict, brief, words...)
}

func expectVerdict(t *testing.T, v verdict.Verdict, brief string, words ...string) {
	t.Helper()
	if replay.Brief(v) != brief || v.Deadlock || slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(v.Summary, w) }) {
		t.Errorf("got  %s | %s\nwant %s | %q", replay.Brief(v), v.Summary, brief, words)
	}
}

// onNCCL gives a worker a watchdog and, if any are named, other calls below its own line. NCCL needs a GPU, so these frames are made up.
func (h hungWorkers) onNCCL(rank int, calls ...string) (watchdog archive.Thread) {
	library := slices.IndexFunc(h.Modules, func(m archive.Module) bool { return strings.Contains(m.Path, "libtorch_cpu") })
	stack := func(outer []archive.Frame, functions ...string) int {
		var frames []archive.Frame
		for _, f := range functions {
			frames = append(frames, archive.Frame{Module: library, Function: f})
		}
		h.Stacks = append(h.Stacks, archive.Stack{Frames: append(frames, outer...)})
		return len(h.Stacks) - 1
	}
	p := h.workers[rank]
	last := p.Snapshots[len(p.Snapshots)-1]
	main := last.Threads[slices.IndexFunc(last.Threads, func(t archive.Thread) bool { return t.ID == p.PID })]
	if frames := h.Stacks[main.Stack].Frames; calls != nil {
		main.Stack = stack(frames[slices.IndexFunc(frames, func(f archive.Frame) bool { return strings.HasSuffix(f.File, "train.py") }):], calls...)
	}
	watchdog = archive.Thread{ID: 9000 + rank, Stack: stack(nil, "c10d::ProcessGroupNCCL::Watchdog::run")}
	last.Threads = []archive.Thread{main, watchdog}
	p.Snapshots = []archive.Snapshot{last}
	return watchdog
}

var awaitingGPU = []string{"cuStreamSynchronize", "cudaStreamSynchronize", "at::native::item"}

func TestWorkersWithoutPythonFrames(t *testing.T) {
	h := recordedWorkers(t)
	for i := range h.Stacks {
		h.Stacks[i].Frames = slices.DeleteFunc(h.Stacks[i].Frames, func(f archive.Frame) bool { return f.Python })
	}
	h.expect("cancelled - 1 n1", "Work.wait")
}

func TestWorkersThatWaitForTheirGPUs(t *testing.T) {
	h := recordedWorkers(t)
	h.onNCCL(0, awaitingGPU...)
	h.onNCCL(1)
	h.onNCCL(2, "torch::autograd::ReadyQueue::pop", "torch::autograd::Engine::thread_main")
	h.expect("cancelled - 1 n1", "load_batch (train.py:26)")
}

func timeout(rank int) string {
	return fmt.Sprintf("[rank%d]:[E301 ProcessGroupNCCL.cpp:629] [Rank %[1]d] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=7, OpType=ALLREDUCE, NumelIn=3)\n", rank)
}

func TestTheWatchdogsAbortIsNoCrash(t *testing.T) {
	for name, c := range map[string]struct {
		output, brief, words string
		sleeper              []string
	}{
		// torchrun kills rank 2 before its own time is up.
		"one is missing":  {timeout(0), "exit - 1 n1", "rank 1 was in load_batch (train.py:26)", nil},
		"all were there":  {timeout(0), "unknown - - -", "nothing shows which rank", awaitingGPU},
		"for a GPU fault": {"", "signal SIGABRT 0 n1", "died of SIGABRT", nil},
	} {
		t.Run(name, func(t *testing.T) {
			h := recordedWorkers(t)
			h.onNCCL(0, awaitingGPU...)
			h.onNCCL(1, c.sleeper...)
			h.onNCCL(2, awaitingGPU...)
			aborted := h.workers[0]
			slices.Reverse(aborted.Snapshots[0].Threads)
			aborted.Snapshots[0].Signal, aborted.Exit.Status = &archive.Signal{Number: signals.ABRT}, signals.ABRT
			h.Texts = []archive.Text{{Kind: archive.TextOutput, Head: []byte(c.output)}}
			h.expect(c.brief, c.words)
		})
	}
}

// progress is that of a rank which is in the collective after completed, if it has enqueued that.
func progress(group string, enqueued, completed int64, since time.Time, members ...archive.Run) archive.ProcessGroup {
	entry := &archive.FlightEntry{Sequence: min(completed+1, enqueued), Name: "all_reduce", Time: since}
	return archive.ProcessGroup{Name: group, Members: members, Enqueued: enqueued, Completed: completed, Collective: entry}
}

func TestDumpsDecideWhereStacksCannot(t *testing.T) {
	for name, c := range map[string]struct {
		waited, age time.Duration
		brief       string
	}{
		"a long wait":             {time.Minute, 0, "cancelled - 2 n1"},
		"a moment's difference":   {time.Millisecond, 0, "cancelled - - -"},
		"dumps of an hour before": {time.Minute, time.Hour, "cancelled - - -"},
	} {
		t.Run(name, func(t *testing.T) {
			h := recordedWorkers(t)
			for rank, enqueued := range []int64{8, 9, 7} {
				h.onNCCL(rank, awaitingGPU...)
				at := h.End.Add(-c.age)
				h.FlightDumps = append(h.FlightDumps, archive.FlightDump{Rank: rank, Time: at, Groups: []archive.ProcessGroup{progress("0", enqueued, 7, at.Add(-c.waited))}})
			}
			h.expect(c.brief, "it was cancelled")
		})
	}
}

func TestDumpsOfSeveralGroups(t *testing.T) {
	in := func(group string) archive.ProcessGroup { return progress(group, 5, 4, time.Time{}) }
	before := func(group string) archive.ProcessGroup { return progress(group, 4, 4, time.Time{}) }
	type ranks = [][]archive.ProcessGroup
	for name, c := range map[string]struct {
		ranks        ranks
		brief, words string
	}{
		"a chain": {ranks{{in("1")}, {before("1"), in("2")}, {before("2")}}, "unknown - 2 -", "rank 2 never reached the call in which rank 1 waited"},
		"a cycle": {ranks{{in("1"), before("2")}, {before("1"), in("2")}}, "unknown - 0,1 -", "waited for each other in different process groups"},
		"a member without a dump": {
			ranks{{progress("1", 5, 4, time.Time{}, archive.Run{First: 0, Count: 2, Stride: 1}, archive.Run{First: 6, Count: 1})}, {in("1")}}, "unknown - 6 -", "most likely",
		},
		"a forged list of members": {ranks{{progress("1", 5, 4, time.Time{}, archive.Run{First: -9, Count: 1 << 40})}, {in("1")}}, "unknown - - -", "nothing shows"},
	} {
		t.Run(name, func(t *testing.T) {
			var dumps []archive.FlightDump
			for rank, groups := range c.ranks {
				dumps = append(dumps, archive.FlightDump{Rank: rank, Groups: groups})
			}
			v, _ := analysis.ExplainDumps(dumps)
			expectVerdict(t, v, c.brief, c.words)
		})
	}
}

func TestOneSilentRankOfThousands(t *testing.T) {
	var output strings.Builder
	// The workers were started anew after rank 3 had held them up, and stopped at the same collective.
	for _, silent := range []int{3, 4321} {
		output.WriteString(strings.Repeat("the loss is 0.5\n", 500))
		for rank := range 8192 {
			if rank != silent {
				output.WriteString(timeout(rank))
			}
		}
	}
	log := new(joblog.Log)
	if err := log.Scan(strings.NewReader(output.String())); err != nil {
		t.Fatal(err)
	}
	expectVerdict(t, analysis.Explain(log), "exit - 4321 -", "ranks 0-4320,4322-8191")
}
