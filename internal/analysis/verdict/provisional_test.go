package verdict_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/test/madeup"
	"github.com/jobcrash/jobcrash/test/replay"
)

const (
	cancelNotice = "slurmstepd: error: *** JOB 7 ON n0000 CANCELLED AT 2026-01-02T03:05:05 ***\n"
	limitNotice  = "slurmstepd: error: *** JOB 7 ON n0000 CANCELLED AT 2026-01-02T03:05:05 DUE TO TIME LIMIT ***\n"
	oomNotice    = "slurmstepd: error: Detected 1 oom-kill event(s) in StepId=7.0. Some of your processes may have been killed by the cgroup out-of-memory handler.\n"
)

var (
	faults   = madeup.Rank{Stack: "pack:118 main:9", Status: 11, After: time.Second}
	finishes = madeup.Rank{Stack: "exit main:9", After: time.Second, OneThread: true}
)

func analyzeParts(t *testing.T, parts ...*archive.Part) *analysis.Report {
	t.Helper()
	return analysis.Analyze(replay.Open(t, parts...))
}

func isProvisional(t *testing.T, r *analysis.Report) bool {
	t.Helper()
	var v struct{ Provisional *bool }
	if text, err := json.Marshal(r.Verdict); err != nil || json.Unmarshal(text, &v) != nil || v.Provisional == nil {
		t.Fatalf("the verdict does not say whether it is provisional: %s", text)
	}
	return *v.Provisional
}

func originsOf(r *analysis.Report) (numbers []int) {
	for _, k := range r.Ranks {
		if k.Role == launch.RoleOrigin {
			numbers = append(numbers, k.Rank)
		}
	}
	return numbers
}

// Each way to end is set against each other, on the two nodes, under each output.
func TestNoLatePartOverturnsAnOrigin(t *testing.T) {
	ends := map[string]madeup.Rank{
		"waits":          madeup.Victim,
		"waits apart":    {Stack: "poll MPI_Barrier main:12", Status: 9, After: time.Minute},
		"computes":       {Stack: "smooth:40 main:9", Status: 9, After: time.Minute},
		"faults":         faults,
		"faults in MPI":  {Stack: "ucp_progress MPI_Waitall exchange:141 main:9", Status: 11, After: 2 * time.Second},
		"aborts":         {Stack: "read MPI_Abort check:5 main:9", Status: 9, After: 3 * time.Second},
		"exits":          {Stack: "exit check:5 main:9", Status: 3 << 8, After: 4 * time.Second},
		"loses its peer": {Stack: "exit ucp_error MPI_Waitall exchange:141 main:9", Status: 15 << 8, After: 9 * time.Second},
		"is signalled":   {Stack: "smooth:40 main:9", Status: 10, After: 5 * time.Second},
	}
	for _, output := range []string{"", cancelNotice, limitNotice, "srun: error: n0000: task 1: Segmentation fault\n"} {
		for here, near := range ends {
			for there, far := range ends {
				j := madeup.Job{ID: 7, Nodes: 2, PerNode: 2, Rank: madeup.Except(ranks{1: near, 3: far}), Output: output}
				whole := analyzeParts(t, j.Part(0), j.Part(1))
				if isProvisional(t, whole) {
					t.Fatalf("with every part: %+v", whole.Verdict)
				}
				for node, end := range []string{here, there} {
					r := analyzeParts(t, j.Part(node))
					v, own := r.Verdict, 1+2*node
					named := slices.Equal(v.Ranks, []int{own}) && slices.Equal(originsOf(r), v.Ranks) && slices.Contains(whole.Verdict.Ranks, own)
					open := len(v.Ranks)+len(v.Hosts)+len(originsOf(r))+len(r.Findings) == 0 &&
						!strings.Contains(v.Summary, "n000") && !strings.Contains(v.Summary, "all 2")
					if !isProvisional(t, r) || end == "faults" && !named || end != "faults" && !open {
						t.Errorf("rank 1 %s, rank 3 %s, output %q, only node %d: %s %v: %s %v", here, there, output, node, v.Kind, v.Ranks, v.Summary, r.Findings)
					}
				}
			}
		}
	}
}

func TestFaultYieldsToWhatALatePartMayHold(t *testing.T) {
	for name, change := range map[string]func(*archive.Part){
		"a kill for memory": func(p *archive.Part) {
			p.Texts = []archive.Text{{Kind: archive.TextOutput, Head: []byte(oomNotice)}}
		},
		"an earlier step on the other node": func(p *archive.Part) {
			p.Steps[0].ID, p.Processes[0].Step, p.Processes[1].Step = "1", "1", "1"
		},
		"an earlier launch on both": func(p *archive.Part) {
			earlier := p.Processes[0]
			earlier.PID, earlier.Step, earlier.Start = 900, "5", madeup.Start.Add(-time.Minute)
			p.Processes = append(p.Processes, earlier)
		},
	} {
		p := madeup.Job{ID: 7, Nodes: 2, PerNode: 2, Rank: madeup.Except(ranks{1: faults})}.Part(0)
		change(p)
		if r := analyzeParts(t, p); !isProvisional(t, r) || len(r.Verdict.Ranks) > 0 {
			t.Errorf("%s: %+v", name, r.Verdict)
		}
	}
}

func TestWhichMissingPartsAreLate(t *testing.T) {
	withoutMPI := func(p *archive.Part) { p.Modules[1].MPI, p.Modules[1].Path = nil, "/usr/lib/libm.so.6" }
	for name, c := range map[string]struct {
		nodes  int // that the launch ran on
		change func(*archive.Part)
		late   bool
	}{
		"an idle node of a job that went on": {1, func(p *archive.Part) { p.Job.Nodes = "n[0000-0001]" }, false},
		"an idle node of a job that failed":  {1, func(p *archive.Part) { p.Job.Nodes, p.Job.Status = "n[0000-0001]", 1<<8 }, true},
		"tasks that need not have failed":    {2, withoutMPI, false},
		"a task that the output names": {2, func(p *archive.Part) {
			withoutMPI(p)
			p.Texts = []archive.Text{{Kind: archive.TextOutput, Head: []byte("srun: error: n0001: task 3: Bus error\n")}}
		}, true},
		"a node that was told only its own name": {2, func(p *archive.Part) { p.Job.Nodes = p.Node.Name }, true},
		"another component": {2, func(p *archive.Part) {
			p.Job.Nodes, p.Job.Alias, p.Steps[0].NodeCount = p.Node.Name, "7+0", 1
		}, true},
		"ranks that each write their own part": {2, func(p *archive.Part) { p.Job.Nodes = "" }, true},
	} {
		p := madeup.Job{ID: 7, Nodes: c.nodes, PerNode: 2, Rank: madeup.Except(ranks{0: finishes, 1: faults})}.Part(0)
		c.change(p)
		if r := analyzeParts(t, p); isProvisional(t, r) != c.late || !slices.Equal(r.Verdict.Ranks, []int{1}) {
			t.Errorf("%s: %+v", name, r.Verdict)
		}
	}
}

func TestDeadNodeIsStillNamed(t *testing.T) {
	j := madeup.Job{ID: 7, Nodes: 2, PerNode: 2, Rank: madeup.Except(nil), Output: "srun: error: Node failure on n0001\n"}
	if r := analyzeParts(t, j.Part(0)); !isProvisional(t, r) || r.Verdict.Kind != "node-failure" || !slices.Equal(r.Verdict.Hosts, []string{"n0001"}) {
		t.Errorf("%+v", r.Verdict)
	}
}

func TestScriptThatStartedNothingElsewhereKeepsItsOrigin(t *testing.T) {
	exit := &archive.Exit{Time: madeup.Start, Status: 3 << 8}
	r := analyzeParts(t, &archive.Part{
		ID: "p", Job: archive.Job{ID: 7, Nodes: "n[1-2]", Status: exit.Status}, Node: archive.Node{Name: "n1"}, Steps: []archive.Step{{ID: "batch"}},
		Processes: []archive.Process{{PID: 5, Step: "batch", Executable: "/work/convert", Modules: archive.None, Exit: exit}},
	})
	if !isProvisional(t, r) || !strings.HasPrefix(r.Verdict.Summary, "`convert` on n1 exited with status 3") {
		t.Errorf("%+v", r.Verdict)
	}
}
