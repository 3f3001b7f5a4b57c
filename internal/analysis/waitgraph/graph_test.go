package waitgraph_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/output/render"
	"github.com/jobcrash/jobcrash/test/madeup"
	"github.com/jobcrash/jobcrash/test/replay"
)

var outside = map[string]string{
	"sleep": "__GI___clock_nanosleep __sleep nap:5 main:9", "read": "__GI___libc_read load:6 main:9",
	"lock": "futex_wait __GI___lll_lock_wait ___pthread_mutex_lock update:7 main:9", "compute": "relax:8 main:9",
	"callback": "combine:3 ucp_reduce MPI_Allreduce main:9", "exit": "_exit exit quit:4 main:9", "segv": "store:2 main:9",
}

var workers = map[string]string{
	"thread": "work:30 start_thread clone3", "pool": "futex_wait gomp_barrier_wait gomp_thread_start start_thread clone3",
	"team": "gomp_team_barrier_wait body:20 gomp_thread_start start_thread clone3", "service": "epoll_wait ucs_async_thread start_thread clone3",
	"joiner": "__pthread_clockjoin_ex supervise:11 start_thread clone3",
}

// rank takes a call as madeup.In does, or a key of outside. After it, "+" adds a key of workers or a state.
func rank(text string, running bool) madeup.Rank {
	parts := strings.Split(strings.TrimSpace(text), " +")
	r := madeup.Rank{Stack: outside[parts[0]], OneThread: true, Status: 9, After: time.Minute}
	if r.Stack == "" {
		r = madeup.In(parts[0])
	}
	if running {
		r.Living, r.Still = true, 30*time.Second
	}
	if status, ended := map[string]archive.Status{"exit": 0, "segv": 11}[parts[0]]; ended {
		r.Status, r.After, r.Living, r.Still = status, time.Second, false, 0
	}
	for _, state := range parts[1:] {
		switch state {
		case "moving":
			r.Moving, r.Still = true, 0
		case "stopped":
			r.Stopped = true
		case "once":
			r.Still = 0
		case "still":
			r.Still = 50 * time.Second
		case "early":
			r.After, r.Still = 20*time.Second, 10*time.Second
		case "large":
			r.Call.Operations[0].Count = new(int64(1 << 27))
		case "name":
			r.Call = nil
		case "read":
			r.Call.Read = madeup.Start.Add(40 * time.Second)
		default:
			r.Worker = workers[state]
		}
	}
	return r
}

// judge takes ranks with ";" between them, each on a node of its own. The node of "absent" has no part.
func judge(t *testing.T, ranks string) *analysis.Report {
	ranks, running := strings.CutPrefix(ranks, "running: ")
	all := strings.Split(ranks, "; ")
	job := madeup.Job{ID: 7, Nodes: len(all), PerNode: 1, Running: running, Rank: func(n int) madeup.Rank { return rank(all[n], running) }}
	if !running {
		job.Output = madeup.TimeLimit
	}
	var parts []*archive.Part
	for n := range all {
		if all[n] != "absent" {
			parts = append(parts, job.Part(n))
		}
	}
	return analysis.Analyze(replay.Open(t, parts...))
}

// Each case has the ranks, the verdict's ranks after "deadlock" or "stuck" if it is, whom each rank waits for, and pieces of the text.
var cases = [][4]string{
	// Cycles.
	{"running: Allreduce =; Recv <3#17; Allreduce =; Recv <1#17", "deadlock [1 3]", "[[1 3] [3] [1 3] [1]]",
		"Job 7 (tide) is deadlocked: ranks 1 and 3 wait for each other.\n  rank 1  MPI_Recv from rank 3, tag 17  exchange (tide.c:141)\n" +
			"  rank 3  MPI_Recv from rank 1, tag 17  exchange (tide.c:141)\nThe other 2 ranks wait for them in MPI_Allreduce.\nThey have not moved for 30s."},
	{"Send >1#1; Send >0#1; Finalize; Finalize", "deadlock [0 1]", "[[1] [0] [0 1] [0 1]]",
		"was deadlocked: ranks 0 and 1 waited for each other until the job reached its time limit ... one sample ... !time-limit"},
	{"Recv <1#1; Recv <2#1; Recv <0#1; Recv <2#1", "deadlock [0 1 2]", "[[1] [2] [0] [2]]", "The other rank waited for them in MPI_Recv"},
	{"Recv <1#1; Recv <0#1; Recv <3#1; Recv <2#1", "deadlock [0 1 2 3]", "", "in 2 separate cycles"},
	{"Recv <1#1; Recv <2#1; Recv <3#1; Recv <4#1; Recv <5#1; Recv <6#1; Recv <0#1", "deadlock [0 1 2 3 4 5 6]", "", "ranks 0-6  MPI_Recv from rank r+1, tag 1"},
	{"Recv <0#1; compute", "deadlock [0]", "[[0] []]", "rank 0 waited for itself"},
	{"Recv <1#1; Recv <0#1; compute +moving; sleep", "deadlock [0 1]", "", "rank 3  asleep"},
	{"Barrier =; Barrier =; Recv <0#1; Barrier =", "deadlock [0 2]", "[[2] [2] [0] [2]]", ""},
	{"Recv <1#1@even; sleep; Recv <0#1@even; sleep", "deadlock [0 2]", "[[2] [] [0] []]", "from rank 2, tag 1, on a communicator of ranks 0,2"},
	{"running: Recv <1#1; Recv <0#1; absent; absent", "deadlock [0 1]", "", "provisional"},
	{"running: Finalize +moving; Allreduce =", "[0]", "", ""},
	{"Recv <1#1 +large; Recv <0#1 +large", "[0 1]", "", "large transfer"},
	{"running: Recv <1#1 +large; Recv <0#1 +large", "deadlock [0 1]", "", ""},

	// Sends and receives that miss each other, and those that do not.
	{"Ssend >1#1; Recv <0#2", "deadlock [0 1]", "[[1] [0]]", "rank 0 sends to rank 1 with tag 1, but rank 1 receives with tag 2"},
	{"Ssend >1#1; Recv <*#2", "deadlock [0 1]", "[[1] [0]]", "receives from any rank with tag 2"},
	{"Ssend >1#1@dup; Recv <0#1; Finalize; Finalize", "deadlock [0 1]", "", "on a communicator of ranks 0-3, but rank 1 receives on MPI_COMM_WORLD"},
	{"Ssend >1#1@dup; Recv <0#1@dup2; sleep; sleep", "deadlock [0 1]", "", "on another communicator of the same ranks"},
	{"Ssend >1#1@handle; Recv <0#1", "deadlock [0 1]", "[[] [0]]", "rank 0 sends on communicator 0x84000003, but rank 1 receives from rank 0 on MPI_COMM_WORLD"},
	{"Ssend >1#1; Recv <0#1", "[]", "[[] []]", ""},
	{"Ssend >1#1; Recv <*#*", "[]", "[[] []]", ""},
	{"Ssend >1; Recv <0#2", "[]", "[[] []]", ""},
	{"Ssend >1#1@handle; Recv <0#1@handle", "[]", "[[] []]", ""},
	{"Ssend >1#1; Recv <0#1 +stopped", "[1]", "[[1] []]", "which was stopped ... !time-limit"},

	// Either half of MPI_Sendrecv may have finished.
	{"Sendrecv >1#1 <1#1; Sendrecv >0#1 <0#1", "[]", "[[] []]", ""},
	{"Sendrecv >1#1 <1#2; Sendrecv >0#1 <0#2", "deadlock [0 1]", "", "with tag 1, but"},
	{"Sendrecv >1#1 <2#1; Recv <0#5; sleep", "[2]", "[[1 2] [0] []]", ""},

	// Wildcards and waits.
	{"Recv <*#1; Recv <0#1; sleep", "[2]", "[[1 2] [0] []]", ""},
	{"Recv <*#1; Recv <0#1; Recv <*#*", "deadlock [0 1 2]", "[[1 2] [0] [0 1]]", "from any rank, any tag"},
	{"Barrier =; Recv <*#1; Barrier =", "deadlock [1]", "[[1] [0 2] [1]]", "rank 1 waited for any of the ranks that waited for it ... The other 2 ranks waited for it in MPI_Barrier"},
	{"Recv <*#1@even; sleep; Recv <0#1@even; sleep", "deadlock [0 2]", "[[2] [] [0] []]", ""},
	{"Recv <*#1@handle; Recv <0#1; sleep", "[2]", "[[] [0] []]", "presumably"},
	{"Recv <*#1; Finalize; Finalize", "deadlock [1 2]", "", "which were in MPI_Finalize"},
	{"Recv <*#1; Finalize; compute", "[2]", "", ""},
	{"Waitall <1#1 <2#1; Recv <0#1; sleep", "deadlock [0 1]", "[[1 2] [0] []]", "MPI_Waitall from rank 1, tag 1; from rank 2, tag 1"},
	{"Waitany <1#1 <2#1; Recv <0#1; sleep", "[2]", "[[1 2] [0] []]", ""},
	{"Waitany <1#1 <2#1; Recv <0#1; Recv <0#1", "deadlock [0 1 2]", "", ""},
	{"Waitall <1#1 ...; Recv <0#1", "[0 1]", "", "since rank 0 is in a call that could not be read in full"},
	{"Waitall <1#1 ...; Barrier =", "deadlock [0 1]", "", ""},
	{"Waitall <1#1 ...; Waitall <0#1 ...", "[0 1]", "[[1] [0]]", "might yet have moved, since rank 1 is in a call that could not be read in full"},
	{"Waitall <1#1 +read +still; Waitall <0#1 +read +still", "deadlock [0 1]", "", "had not moved for 50s"},
	{"Waitall <1#1 +read; Waitall <0#1 +read", "[0 1]", "", "after its requests were read"},

	// Collectives.
	{"Allreduce =; Allreduce =; Allreduce =", "[]", "[[] [] []]", "all 3 ranks waiting in MPI_Allreduce"},
	{"Allreduce =; Barrier =; Allreduce =", "deadlock [1]", "[[1] [0 2] [1]]", "(ranks 0 and 2 in MPI_Allreduce, and rank 1 in MPI_Barrier, called from exchange (tide.c:141)) ... collective-mismatch"},
	{"Allreduce =; Barrier =", "deadlock [0 1]", "", ""},
	{"Bcast =0; Bcast =0; Bcast =1", "deadlock [2]", "", "in MPI_Bcast with root 0, and rank 2 in MPI_Bcast with root 1"},
	{"Barrier =@dup; Barrier =; Barrier =; Barrier =", "deadlock [0]", "", "on MPI_COMM_WORLD, and rank 0 in MPI_Barrier on a communicator of ranks 0-3"},
	{"Barrier =@even; Allreduce =@odd; Barrier =@even; Allreduce =@odd", "[]", "[[] [] [] []]", "!collective-mismatch"},
	{"Barrier =@even; Barrier =@odd; sleep; Barrier =@odd", "[2]", "[[2] [] [] []]", ""},
	{"Barrier =; Bcast =0; sleep; Bcast =0", "[2]", "", "!collective-mismatch"}, // the root has left a broadcast that rank 2 holds up
	{"Barrier =; Barrier =@unknown; Barrier =", "[]", "[[] [] []]", ""},
	{"Barrier =; File_write_all; Barrier =", "[1]", "", "which was in MPI_File_write_all"},
	{"Barrier =; callback; Barrier =", "[1]", "", ""},
	{"Barrier =; Finalize; Barrier =", "deadlock [1]", "[[1] [0 2] [1]]", "for rank 1 on n0001, which was in MPI_Finalize ... collective-mismatch"},

	// Chains, whose end may be most of the ranks.
	{"Recv <1#1; Recv <2#1; sleep; Barrier =", "[2]", "[[1] [2] [] [0 1 2]]", "3 ranks waited for rank 2 on n0002, which was asleep in nap (tide.c:5) ... time-limit"},
	{"Barrier =; read", "[1]", "", "doing I/O in load"},
	{"Barrier =; lock", "[1]", "", "waiting for a lock in update"},
	{"Barrier =; compute; compute", "[1 2]", "", "which were computing in relax"},
	{"Finalize; Finalize; sleep", "[2]", "[[2] [2] []]", "in MPI_Finalize for rank 2"},
	{"Barrier = +still; compute +moving", "[1]", "", "and was making progress ... It was slow, and not hung"},
	{"Barrier = +still; sleep +still", "[1]", "", "after 50s without moving"},
	{"Barrier =; Barrier = +stopped; Barrier =", "[1]", "[[1] [] [1]]", "stopped in MPI_Barrier"},
	{"Recv <1#1; absent", "[]", "[[1]]", "for rank 1, which no node reported ... provisional"},

	// What keeps a cycle from being a deadlock.
	{"Recv <1#1; Recv <0#1 +moving", "[1]", "", "making progress"},
	{"Recv <1#1 +moving; Recv <0#1 +moving", "[]", "", "while it was still making progress"},
	{"running: Recv <1#1 +moving; Recv <0#1 +moving", "[]", "", "has not ended: it is making progress."},
	{"Recv <1#1; Test", "[1]", "", "polling with MPI_Test"},
	{"Recv <1#1; Recv <0#1 +stopped", "[1]", "", ""},
	{"Recv <1#1; Recv <0#1 +thread", "[0 1]", "", "rank 1 has another thread that could call MPI"},
	{"Recv <1#1 +pool; Recv <0#1 +team", "deadlock [0 1]", "", ""},
	{"Recv <1#1 +service; Recv <0#1 +joiner", "deadlock [0 1]", "", ""},
	{"Recv <*#1; Recv <0#1; absent", "[]", "", ""},
	{"running: Recv <1#1; Recv <0#1 +once", "[0 1]", "", "may yet move, since rank 1 was looked at only once"},
	{"running: Recv <1#1; Recv <0#1 +early", "[0 1]", "", "last looked at before other ranks moved"},

	// Ranks that have ended.
	{"running: Recv <1#1; exit; Barrier =", "stuck [1]", "[[1] [] [0 1]]", "is still running ... rank 1 on n0001 exited ... The other 2 ranks wait for it."},
	{"running: Barrier =; segv; Barrier =", "stuck [1]", "", "died of SIGSEGV ... The other 2 ranks wait for it in MPI_Barrier."},
	{"running: Barrier +name; segv; Barrier +name", "stuck [1]", "", "presumably wait for it"},
	{"running: Finalize; exit", "stuck [1]", "", "is stuck: rank 0 waits in MPI_Finalize for rank 1 on n0001, which has ended"},
	{"running: Recv <*#1; segv; compute +moving", "[1]", "", "2 of the 3 ranks still run"},
	{"running: Barrier = +once; segv", "[1]", "", ""},
	{"Barrier =; segv; Barrier =", "[1]", "", "failed: rank 1 ... The other 2 ranks waited for it"},

	// Names alone.
	{"Allreduce +name; sleep; Allreduce +name", "[1]", "[[] [] []]", "presumably for rank 1"},
	{"Recv +name; compute; compute", "[]", "", "presumably for ranks 1 and 2"},
	{"Allreduce +name; Barrier +name; Allreduce +name", "[1]", "", "different collectives"},
	{"Waitall +name; Waitall +name; Barrier +name", "[]", "", ""},
	{"Recv +name; Recv +name", "deadlock [0 1]", "[[] []]", "in MPI_Recv for what no rank was about to do"},
	{"Recv +name; Send +name", "[]", "", ""},
	{"Recv <9#1; Recv <0#1; sleep", "[2]", "[[] [0] []]", ""},
}

func TestGraph(t *testing.T) {
	for _, c := range cases {
		r := judge(t, c[0])
		var text strings.Builder
		render.Show(&text, r, false)
		got := fmt.Sprint(r.Verdict.Ranks)
		if r.Verdict.Deadlock {
			got = "deadlock " + got
		} else if r.Verdict.Stuck() {
			got = "stuck " + got
		}
		waits := fmt.Sprint(lists.Map(r.Ranks, func(k *launch.Rank) []int { return k.WaitsFor.Ranks }))
		wrong := got != c[1] || c[2] != "" && waits != c[2] || strings.Contains(text.String(), "deadlock") != r.Verdict.Deadlock
		for piece := range strings.SplitSeq(c[3], " ... ") {
			piece, unwanted := strings.CutPrefix(piece, "!")
			wrong = wrong || strings.Contains(text.String(), piece) == unwanted
		}
		if wrong {
			t.Errorf("%s\n got %s %s\nwant %s %s %q\n%s", c[0], got, waits, c[1], c[2], c[3], &text)
		}
	}
}
