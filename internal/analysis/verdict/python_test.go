package verdict_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/analysis/verdict"
	"github.com/jobcrash/jobcrash/internal/storage/jobdata"
	"github.com/jobcrash/jobcrash/test/madeup"
)

const (
	evaluator = " PyObject_Vectorcall _PyEval_EvalFrameDefault "
	runMain   = " PyEval_EvalCode Py_RunMain __libc_start_main"
)

func TestPythonCaller(t *testing.T) {
	crash := func(frames string) *analysis.Report {
		return analyze(t, ranks{1: {Stack: "pack:118" + evaluator + frames + runMain, Status: 11}}, "")
	}
	// A Python function may have the name of one of the system's, or of MPI's.
	r := crash("free@12 mpi_abort@20 <module>@30")
	if want := "died of SIGSEGV, in pack (tide.c:118), called from free (app.py:12)"; !strings.HasSuffix(r.Verdict.Summary, want) {
		t.Errorf("%q does not end in %q", r.Verdict.Summary, want)
	}
	if r.Verdict.Signature != crash("").Verdict.Signature {
		t.Error("a core and a sample of one crash have different signatures")
	}
	for full, want := range map[bool]string{
		false: "<module> mpi_abort free pack",
		true:  "__libc_start_main Py_RunMain PyEval_EvalCode <module> mpi_abort free _PyEval_EvalFrameDefault PyObject_Vectorcall pack",
	} {
		var names []string
		for b := launch.Tree(r.Verdict.Origins, full); len(b.Children) > 0; b = b.Children[0] {
			names = append(names, b.Children[0].Frame.Name())
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("the tree is %s, want %s", got, want)
		}
	}

	abort := func(frames string) string {
		return analyze(t, ranks{1: {Stack: "MPI_Abort" + evaluator + frames + runMain, Status: 9}}, "").Verdict.Signature
	}
	if bug := abort("check@5 <module>@30"); bug != abort("check@7 <module>@32") || bug == abort("load@5 <module>@30") {
		t.Error("without native code, the Python functions and not their lines should make the signature")
	}
}

func TestHangInPython(t *testing.T) {
	hang := func(odd string) verdict.Verdict {
		all := ranks{}
		for rank, frames := range []string{"solve@12", "solve@12", odd, "solve@12"} {
			all[rank] = madeup.Rank{Stack: "poll MPI_Barrier" + evaluator + frames + runMain, Status: 9}
		}
		return analyze(t, all, "slurmstepd: error: *** JOB 7 ON n0000 CANCELLED AT 2026-01-02T03:05:05 ***\n").Verdict
	}
	const want = "3 ranks waiting in MPI_Barrier, called from solve (app.py:12), and rank 2 on n0001 in MPI_Barrier, called from solve (app.py:15)"
	if v := hang("solve@15"); len(v.Ranks) > 0 || v.Deadlock || !strings.HasSuffix(v.Summary, want) {
		t.Errorf("%v: %s", v.Ranks, v.Summary)
	}
	if v := hang(""); !strings.Contains(v.Summary, "all 4 ranks waiting in MPI_Barrier") {
		t.Errorf("a rank is odd for lacking Python frames: %s", v.Summary)
	}
}

func TestTracebackGoesToItsRank(t *testing.T) {
	const (
		fault = `Fatal Python error: Segmentation fault

Thread 0x00007f01 (most recent call first):
  File "/work/app.py", line 3 in idle

Current thread 0x00007f02 (most recent call first):
  File "/work/app.py", line 12 in l\xf6se_\u6c42
  File "/work/app.py", line 30 in <module>
`
		raise = `Traceback (most recent call last):
  File "/work/app.py", line 30, in <module>
    refine()
  File "/work/app.py", line 5, in refine
    raise ValueError("tangled")
ValueError: tangled
`
		faulted, raised = "löse_求:12 <module>:30", "refine:5 <module>:30"
	)
	label := func(label, text string) string { return label + strings.ReplaceAll(text, "\n", "\n"+label) + "\n" }
	crash := madeup.Rank{Stack: "pack:118" + evaluator + runMain, Status: 11}
	exit := madeup.Rank{Stack: "exit" + runMain, Status: 1 << 8}
	for name, c := range map[string]struct {
		odd    ranks
		output string
		want   [4]string
	}{
		"the only fault":           {ranks{1: crash, 2: exit}, fault, [4]string{1: faulted}},
		"the only exit":            {ranks{1: crash, 2: exit}, raise, [4]string{2: raised}},
		"either of two":            {ranks{1: crash, 2: crash}, fault, [4]string{}},
		"either of two texts":      {ranks{1: exit}, raise + raise, [4]string{}},
		"srun's label":             {ranks{1: crash, 2: crash}, label("2: ", fault), [4]string{2: faulted}},
		"PyTorch's label":          {ranks{1: exit, 3: exit}, label("[rank3]: ", raise), [4]string{3: raised}},
		"another rank's label":     {ranks{1: exit}, label("0: ", raise), [4]string{}},
		"another signal":           {ranks{1: {Stack: crash.Stack, Status: 7}}, fault, [4]string{}},
		"a thread of C's":          {ranks{1: {Stack: "pack:118 start_thread", Status: 11}}, fault, [4]string{}},
		"left by sys.exit":         {ranks{1: {Stack: "exit Py_Exit" + runMain, Status: 1 << 8}}, raise, [4]string{}},
		"caught in a function":     {ranks{1: exit}, strings.Replace(raise, "<module>", "main", 1), [4]string{}},
		"the core knows better":    {ranks{1: {Stack: "pack:118" + evaluator + "solve@9" + runMain, Status: 11}}, fault, [4]string{}},
		"a rank that is no script": {ranks{1: {Stack: "exit main:9", Status: 1 << 8}}, raise, [4]string{}},
	} {
		var got [4]string
		for _, r := range analyze(t, c.odd, c.output).Ranks {
			for _, f := range r.Stack.Frames {
				if f.FromOutput {
					got[r.Rank] = strings.TrimSpace(fmt.Sprintf("%s %s:%d", got[r.Rank], f.Function, f.Line))
				}
			}
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}

	// A rank on a node that did not report may have printed it.
	job, err := jobdata.OpenFile(madeup.Job{ID: 7, Nodes: 2, PerNode: 2, Rank: madeup.Except(ranks{1: crash}), Output: fault}.File(t))
	if err != nil {
		t.Fatal(err)
	}
	defer job.Close()
	job.Parts = job.Parts[:1]
	if v := analysis.Judge(job).Verdict; !strings.HasSuffix(v.Summary, "in pack (tide.c:118)") {
		t.Error(v.Summary)
	}
}
