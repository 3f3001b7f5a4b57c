package verdict_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/base/kinds"
	"github.com/jobcrash/jobcrash/test/madeup"
	"github.com/jobcrash/jobcrash/test/replay"
)

type ranks = map[int]madeup.Rank

func analyze(t *testing.T, odd ranks, output string) *analysis.Report {
	t.Helper()
	j := madeup.Job{ID: 7, Nodes: 2, PerNode: 2, Rank: madeup.Except(odd), Output: output}
	return analysis.Judge(replay.Open(t, j.Part(0), j.Part(1)))
}

// The lab's nodes share a clock. Here the origin's is minutes ahead, so that by
// the times alone it ends last.
func TestOriginDoesNotDependOnClocks(t *testing.T) {
	const late = 5 * time.Minute
	lostPeer := madeup.Rank{Stack: "exit ucp_error MPI_Waitall exchange:141 main:9", Status: 15 << 8, After: time.Minute}
	crashedInMPI := madeup.Rank{Stack: "ucp_progress MPI_Waitall exchange:141 main:9", Status: 11, After: time.Minute}
	for name, c := range map[string]struct {
		odd  ranks
		kind string
		want []int
	}{
		"a fault":             {ranks{3: {Stack: "pack:118 main:9", Status: 11, After: late}, 0: crashedInMPI}, "signal", []int{3}},
		"MPI_Abort":           {ranks{2: {Stack: "read MPI_Abort check:5 main:9", Status: 9, After: late}, 1: lostPeer}, "mpi-abort", []int{2}},
		"exit(0)":             {ranks{2: {Stack: "exit check:5 main:9", After: late}, 0: lostPeer}, "exit", []int{2}},
		"all merely killed":   {nil, "unknown", nil},
		"two errors, no text": {ranks{0: lostPeer, 2: lostPeer}, "mpi-abort", nil},
	} {
		if v := analyze(t, c.odd, "").Verdict; v.Kind != c.kind || !slices.Equal(v.Ranks, c.want) {
			t.Errorf("%s: %s %v: %s", name, v.Kind, v.Ranks, v.Summary)
		}
	}
}

func TestOnlyThisJobsNoticeCounts(t *testing.T) {
	const at = " ON n0000 CANCELLED AT 2026-01-02T03:05:05"
	for output, kind := range map[string]string{
		"slurmstepd: error: *** JOB 7" + at + " DUE TO TIME LIMIT ***\n": "timeout",
		"slurmstepd: error: *** JOB 7" + at + " ***\n":                   "cancelled",
		"slurmstepd: error: *** STEP 7.0" + at + " ***\n":                "cancelled",
		"slurmstepd: error: *** STEP 7.1" + at + " ***\n":                "unknown",
		"slurmstepd: error: *** JOB 6" + at + " DUE TO TIME LIMIT ***\n": "unknown",
		"srun: error: Node failure on n0002\n":                           "node-failure",
	} {
		if v := analyze(t, nil, output).Verdict; v.Kind != kind || len(v.Ranks) > 0 {
			t.Errorf("%q: %s %v: %s", output, v.Kind, v.Ranks, v.Summary)
		}
	}
}

func TestSignatures(t *testing.T) {
	signature := func(rank int, stack, output string) string {
		return analyze(t, ranks{rank: {Stack: "raise abort __assert_fail " + stack, Status: 6}}, output).Verdict.Signature
	}
	bug := signature(1, "pack:118 main:9", "tide: /a/tide.c:118: pack: Assertion `n > 0' failed.\n")
	if rebuilt := signature(3, "pack:131 main:12", "tide: /b/tide.c:131: pack: Assertion `n > 0' failed.\n"); rebuilt != bug {
		t.Error("another rank and build changed the signature")
	}
	if signature(1, "pack:120 main:9", "tide: /a/tide.c:120: pack: Assertion `edge' failed.\n") == bug ||
		signature(1, "unpack:118 main:9", "tide: /a/tide.c:118: unpack: Assertion `n > 0' failed.\n") == bug {
		t.Error("another assertion has the same signature")
	}
}

func TestSignaturesOfEverydayFailures(t *testing.T) {
	signature := func(output string) string {
		p := madeup.Job{ID: 7, Nodes: 1, Output: output}.Part(0)
		p.Job.Status = 1 << 8
		v, _ := analysis.JudgeNode(p)
		return v.Signature
	}
	const missing = "Traceback (most recent call last):\n  File \"fit.py\", line 1, in <module>\nModuleNotFoundError: No module named "
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{"there is no genome\n", "the licence server is down\n", false},
		{"sample 17 has no reads\n", "sample 204 has no reads\n", true},
		{"gzip: liver.gz: No such file or directory\n", "gzip: brain.gz: No such file or directory\n", true},
		{"gzip: liver.gz: No such file or directory\n", "gzip: liver.gz: Permission denied\n", false},
		{missing + "'scanpy'\n", missing + "'pysam'\n", false},
	} {
		if same := signature(c.a) == signature(c.b); same != c.same {
			t.Errorf("%q and %q have one signature: %v", c.a, c.b, same)
		}
	}
}

func TestEarlierAttemptsNoticeIsIgnored(t *testing.T) {
	const notice = "slurmstepd: error: *** JOB 7 ON n0000 CANCELLED AT 2026-01-02T%s DUE TO %s ***\n"
	output := fmt.Sprintf(notice, "04:50:00", "PREEMPTION") + fmt.Sprintf(notice, "05:05:05", "TIME LIMIT")
	p := madeup.Job{ID: 7, Nodes: 1, PerNode: 2, Rank: madeup.Except(nil), Output: output}.Part(0)
	p.Job.Restarts, p.Node.UTCOffset = 1, 2*3600
	if v, failed := analysis.JudgeNode(p); !failed || v.Kind != "timeout" {
		t.Errorf("%s: %s", v.Kind, v.Summary)
	}
}

func TestWhatAWrapperRanFirstIsNotTheRank(t *testing.T) {
	aborts := madeup.Rank{Stack: "read MPI_Abort check:5 main:9", Status: 9, After: time.Minute}
	p := madeup.Job{ID: 7, Nodes: 1, PerNode: 2, Rank: madeup.Except(ranks{1: aborts})}.Part(0)
	early := madeup.Start.Add(-time.Second)
	prepare := archive.Process{PID: 1, Start: early, Step: "0", Rank: p.Processes[1].Rank, Exit: &archive.Exit{Time: early}}
	grep := archive.Process{PID: 2, Start: early, Step: "0", Modules: archive.None, Exit: &archive.Exit{Time: early, Status: 1 << 8}}
	p.Processes = append(p.Processes, prepare, grep)
	if v, _ := analysis.JudgeNode(p); v.Kind != "mpi-abort" || !slices.Equal(v.Ranks, []int{1}) {
		t.Errorf("%s: %s", v.Kind, v.Summary)
	}
}

func TestKillThatOvertookAFault(t *testing.T) {
	const faulting = "pack:118 main:9"
	for name, c := range map[string]struct {
		killedAt string
		faults   int
		before   time.Duration
		want     []int
	}{
		"at its fault":       {faulting, 1, time.Second, []int{0, 1}},
		"further on":         {"pack:119 main:9", 1, time.Second, []int{0}},
		"long after":         {faulting, 1, 30 * time.Second, []int{0}},
		"faults all the day": {faulting, 6, time.Second, []int{0}},
	} {
		p := madeup.Job{ID: 7, Nodes: 1, PerNode: 2, Rank: madeup.Except(ranks{
			0: {Stack: faulting, Status: 11, After: time.Minute - time.Second},
			1: {Stack: c.killedAt, Status: 9, After: time.Minute},
		})}.Part(0)
		crashed, overtaken := p.Processes[0].Snapshots[0], &p.Processes[1]
		handled := archive.Snapshot{
			Source: crashed.Source, Time: overtaken.Exit.Time.Add(-c.before), Signal: crashed.Signal, Handled: true,
			Threads: []archive.Thread{{ID: overtaken.PID, Stack: crashed.Threads[0].Stack}},
		}
		overtaken.Snapshots = append(slices.Repeat([]archive.Snapshot{handled}, c.faults), overtaken.Snapshots...)
		if v, _ := analysis.JudgeNode(p); v.Kind != "signal" || !slices.Equal(v.Ranks, c.want) {
			t.Errorf("%s: %s %v: %s", name, v.Kind, v.Ranks, v.Summary)
		}
	}
}

func TestControllersStatusIsNoSignal(t *testing.T) {
	for _, status := range []archive.Status{1, 0xfffffffe} {
		p := &archive.Part{Job: archive.Job{ID: 7, Status: status}}
		if v, _ := analysis.JudgeNode(p); v.Kind != "unknown" {
			t.Errorf("status %#x: %s: %s", status, v.Kind, v.Summary)
		}
	}
}

func TestRankSeenOnlyInALibrarysThreadIsNotOdd(t *testing.T) {
	late := madeup.Rank{Stack: "epoll_wait ucs_async_thread start_thread clone3", Status: 9, OneThread: true}
	r := analyze(t, ranks{2: late}, "slurmstepd: error: *** JOB 7 ON n0000 CANCELLED AT 2026-01-02T03:05:05 ***\n")
	if r.Verdict.Kind != kinds.Cancelled || len(r.Verdict.Ranks) > 0 || len(r.Ranks[2].Stack.Frames) > 0 {
		t.Errorf("%+v, and rank 2 is in %v", r.Verdict, r.Ranks[2].Stack.Frames)
	}
}

// The launcher kills the rank that waits in its abort along with the others, and may lose its message.
func TestErrorAmongKillsWithNoText(t *testing.T) {
	const launcher, sweep = 900, time.Minute + time.Millisecond
	for name, c := range map[string]struct {
		killer int // of rank 0, which ends first
		lead   time.Duration
		kind   string
		want   []int
	}{
		"by the launcher":          {launcher, time.Millisecond, "mpi-abort", []int{1}},
		"by another, at that time": {0, time.Millisecond, "unknown", nil},
		"by another, well before":  {0, time.Second, "signal", []int{0}},
	} {
		p := madeup.Job{ID: 7, Nodes: 1, PerNode: 2, Rank: madeup.Except(ranks{
			0: {Stack: madeup.Victim.Stack, Status: 9, After: sweep - c.lead},
			1: {Stack: "read MPIR_Err_return_comm MPI_Send send:5 main:9", Status: 9, After: sweep},
		})}.Part(0)
		p.Processes[0].Exit.Killer = c.killer
		p.Processes = append(p.Processes, archive.Process{PID: launcher, Executable: "/usr/bin/hydra_pmi_proxy", Modules: archive.None})
		if v, _ := analysis.JudgeNode(p); v.Kind != c.kind || !slices.Equal(v.Ranks, c.want) {
			t.Errorf("%s: %s %v: %s", name, v.Kind, v.Ranks, v.Summary)
		}
	}
}

func TestConsequencesOfAnEarlierAttemptAreIgnored(t *testing.T) {
	const earlier = "slurmstepd: error: *** JOB 7 ON n0000 CANCELLED AT 2026-01-02T01:00:00 DUE TO PREEMPTION ***\n" +
		"application called MPI_Abort(MPI_COMM_WORLD, 15) - process 1\n"
	p := &archive.Part{
		Start: madeup.Start, Job: archive.Job{ID: 7, Restarts: 1, Status: 5 << 8},
		Texts: []archive.Text{{Kind: archive.TextOutput, Head: []byte(earlier)}},
	}
	if v, _ := analysis.JudgeNode(p); v.Summary != "the job exited with status 5" {
		t.Error(v.Summary)
	}
}

func TestAbortIsNotGivenAnEarlierProgramsError(t *testing.T) {
	output := "Fortran runtime error: End of file\n" + strings.Repeat("step\n", 300) + "application called MPI_Abort(MPI_COMM_WORLD, 1) - process 2\n"
	v := analyze(t, ranks{2: {Stack: "read MPI_Abort check:5 main:9", Status: 9}}, output).Verdict
	if v.Summary != "rank 2 on n0001 called MPI_Abort with code 1, in check (tide.c:5)" {
		t.Error(v.Summary)
	}
}

func TestKernelLinesAreBounded(t *testing.T) {
	p := madeup.Job{ID: 7, Nodes: 1, PerNode: 1, Rank: madeup.Except(nil)}.Part(0)
	p.Texts = slices.Repeat([]archive.Text{{Kind: archive.TextKernel, Head: bytes.Repeat([]byte("a b\n"), 10_000)}}, 3)
	if facts := analysis.Judge(replay.Open(t, p)).Facts; len(facts) < 200 || len(facts) > 210 {
		t.Errorf("%d facts", len(facts))
	}
}
