package hangs_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/probe"
)

// verdictCase is a hang of testdata/verdicts.c, and what a snapshot must say of it.
type verdictCase struct {
	name     string
	deadlock bool
	ranks    []int
	waitsFor string
	words    string // pieces of the text, with ... between them
	// liveOnly means that the verdict needs what only living memory has.
	liveOnly bool
}

var verdictCases = []verdictCase{
	{"cycle", true, []int{1, 3}, "[[1 3] [3] [1 3] [1]]", "is deadlocked: ranks 1 and 3 wait for each other.\n  rank 1  MPI_Recv from rank 3, tag 17  receive (verdicts.c: ... " +
		"\nThe other 2 ranks wait for them in MPI_Allreduce.", false},
	{"waitall", true, []int{1, 3}, "[[1 3] [3] [1 3] [1]]", "MPI_Waitall from rank 3, tag 17; from rank 3, tag 18", true},
	{"split", true, []int{1, 3}, "[[1 3] [3] [1 3] [1]]", "MPI_Recv from rank 3, tag 17, on a communicator of ranks 1,3", true},
	{"tag", true, []int{0, 2}, "[[2] [0 2] [0] [0 2]]", "rank 0 sends to rank 2 with tag 5, but rank 2 receives with tag 6", false},
	{"communicator", true, []int{0, 2}, "[[2] [0 2] [0] [0 2]]", "on a communicator of ranks 0-3, but rank 2 receives on MPI_COMM_WORLD", false},
	{"collectives", true, []int{2}, "[[2] [2] [0 1 3] [2]]", "ranks 0-1,3 in MPI_Allreduce, and rank 2 in MPI_Barrier", false},
	{"root", true, []int{0}, "[[1 2 3] [0] [0] [0]]", "in MPI_Bcast with root 0, and rank 0 in MPI_Bcast with root 1", false},
	{"finalize", true, []int{3}, "[[3] [3] [3] [0 1 2]]", "for rank 3 on n2, which is in MPI_Finalize", false},
	{"chain", false, []int{3}, "[[1] [2] [3] []]", "for rank 3 on n2, which is asleep in nap", false},
	{"any-source", false, []int{3}, "[[1 2 3] [0] [0] []]", "which is asleep ... MPI_Recv from any rank, tag 1", false},
	{"slow", false, []int{3}, "[[3] [3] [3] []]", "which is computing in relax ... and is making progress", false},
	{"stopped", false, []int{3}, "[[3] [3] [3] []]", "which is stopped", true},
	{"thread", false, []int{1, 3}, "[[1 3] [3] [1 3] [1]]", "wait for each other ... has another thread that could call MPI", false},
	{"exit", false, []int{3}, "[[3] [3] [3]]", "is stuck: 3 ranks wait in MPI_Allreduce for rank 3, which has ended", false},
	{"crash", false, []int{3}, "[[3] [3] [3] []]", "rank 3 on n2 died of SIGSEGV ... The other 3 ranks wait for it in MPI_Allreduce.", false},
}

func (c verdictCase) rankEnds() bool { return c.name == "exit" || c.name == "crash" }

// start returns once the ranks hang. srun leaves them running after one has failed.
func (c verdictCase) start(l *lab.T, launcher lab.Launcher) *lab.TestJob {
	program := l.Compile(lab.Program{Source: "testdata/verdicts.c", MPI: launcher.MPI, Flags: []string{"-O2"}})
	job := l.Submit(lab.User1, l.Dir(lab.User1), launcher.Command+" "+program+" "+c.name, "--nodes=2", "--ntasks-per-node=2", "--job-name=tide")
	var pids []int
	for rank := range 4 {
		job.AwaitOutput(fmt.Sprintf("rank %d is pid", rank))
		pid, _ := strconv.Atoi(regexp.MustCompile(fmt.Sprintf(`rank %d is pid (\d+)`, rank)).FindStringSubmatch(job.Output())[1])
		if pids = append(pids, pid); rank == 3 && c.name == "stopped" {
			pids = pids[:3]
		}
	}
	l.AwaitBlocked(pids...)
	return job
}

// waitsReport is the part of show's JSON that tells of waits.
type waitsReport struct {
	Verdict struct {
		Kind              string
		Ranks             []int
		Deadlock, Running bool
	}
	Ranks []struct {
		WaitsFor []int `json:"waits_for"`
		Call     map[string]any
	}
}

func (c verdictCase) check(t *testing.T, r *probe.Report) (w waitsReport) {
	t.Helper()
	if err := json.Unmarshal([]byte(r.Text), &w); err != nil {
		t.Fatal(err)
	}
	if w.Verdict.Deadlock != c.deadlock || !slices.Equal(w.Verdict.Ranks, c.ranks) {
		t.Errorf("got %+v, want deadlock %v and the ranks %v: %s", w.Verdict, c.deadlock, c.ranks, r.Verdict.Summary)
	}
	return w
}

func (c verdictCase) checkRunning(t *testing.T, l *lab.T, job *lab.TestJob) {
	// An exit with 0 is no failure to store. The snapshot must see that the rank is gone.
	if c.name == "crash" {
		l.Await("the failure to be stored", func() bool { return l.Run(job.User, job.Dir, "jobcrash", "show", job.ID).Status == 0 })
	}
	w := c.check(t, probe.Parse(t, probe.Jobcrash(t, l, job, "snapshot", "--json", "-o", "s.zip", job.ID)))
	probe.Record(t, l, job.User, job.Dir, "s.zip")
	var waitsFor [][]int
	for _, k := range w.Ranks {
		waitsFor = append(waitsFor, k.WaitsFor)
	}
	if fmt.Sprint(waitsFor) != c.waitsFor || !w.Verdict.Running || !c.rankEnds() && w.Verdict.Kind != "none" {
		t.Errorf("got %+v and the waits %v, want %s", w.Verdict, waitsFor, c.waitsFor)
	}
	const call = "map[communicator:MPI_COMM_WORLD count:1 datatype:MPI_INT function:MPI_Recv kind:receive peer:3 tag:17 world_peer:3]"
	if got := fmt.Sprint(w.Ranks[1].Call); c.name == "cycle" && got != call {
		t.Errorf("the call of rank 1 is %s", got)
	}
	// What is shared must tell the same.
	probe.Jobcrash(t, l, job, "fetch", "--share", "-o", "shared.zip", "s.zip")
	text := probe.Jobcrash(t, l, job, "show", "shared.zip")
	t.Log(text)
	for piece := range strings.SplitSeq(c.words, " ... ") {
		if !strings.Contains(text, piece) {
			t.Errorf("the text lacks %q", piece)
		}
	}
}

func (c verdictCase) checkCancelled(t *testing.T, l *lab.T, job *lab.TestJob) {
	job.Cancel()
	r := probe.Show(t, l, job)
	t.Log(probe.Jobcrash(t, l, job, "show", job.ID))
	if !c.rankEnds() && r.Verdict.Kind != "cancelled" {
		t.Errorf("the kind is %s", r.Verdict.Kind)
	}
	if !c.liveOnly {
		c.check(t, r)
	}
}

func TestVerdict(t *testing.T) {
	for i, c := range verdictCases {
		t.Run(c.name, func(t *testing.T) {
			if i > 0 {
				lab.Long(t)
			}
			launcher := []lab.Launcher{lab.MPICH.UnderMpiexec(), lab.OpenMPI.UnderSrun()}[i%2]
			if c.rankEnds() {
				launcher = lab.MPICH.UnderSrun()
			}
			l := lab.Use(t)
			job := c.start(l, launcher)
			defer job.Cancel()
			t.Run("running", func(t *testing.T) { c.checkRunning(t, l, job) })
			t.Run("cancelled", func(t *testing.T) { c.checkCancelled(t, l, job) })
		})
	}
}

// What a script does after a step has failed is not the news.
func TestVerdictOfAFailedStepInARunningJob(t *testing.T) {
	lab.Long(t)
	l := lab.Use(t)
	job := l.Submit(lab.User1, l.Dir(lab.User1), "srun python3 -c 'raise KeyError(7)'\nsleep 1000")
	defer job.Cancel()
	l.Await("the failure to be stored", func() bool { return l.Run(job.User, job.Dir, "jobcrash", "show", job.ID).Status == 0 })
	probe.Record(t, l, job.User, job.Dir, job.ID)
	for _, verb := range []string{"show", "snapshot"} {
		if text := probe.Jobcrash(t, l, job, verb, job.ID); !strings.Contains(text, "is still running after a failure") || !strings.Contains(text, "KeyError: 7") {
			t.Errorf("%s says:\n%s", verb, text)
		}
	}
}
