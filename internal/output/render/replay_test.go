package render_test

import (
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/output/render"
	"github.com/jobcrash/jobcrash/test/replay"
)

func text(write func(io.Writer)) string {
	var out strings.Builder
	write(&out)
	return out.String()
}

// says ignores how columns are padded.
func says(t *testing.T, got string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if !strings.Contains(strings.Join(strings.Fields(got), " "), line) {
			t.Errorf("%q is not in:\n%s", line, got)
		}
	}
}

func TestReplayShowFitsAScreen(t *testing.T) {
	replay.Each(t, func(t *testing.T, _ replay.Case, r *analysis.Report) {
		lines := strings.Split(strings.TrimSpace(text(func(w io.Writer) { render.Show(w, r, false) })), "\n")
		next := strings.HasPrefix(lines[len(lines)-1], "Next: jobcrash ")
		if !strings.HasSuffix(lines[0], r.Verdict.Summary+".") || next == r.Verdict.Undecided() || len(lines) > 45 {
			t.Errorf("want the answer first and the next command last:\n%s", strings.Join(lines, "\n"))
		}
		if data := text(func(w io.Writer) { _ = render.JSON(w, r) }); strings.Contains(data, `": null`) || !json.Valid([]byte(data)) {
			t.Errorf("not the promised JSON:\n%s", data)
		}
	})
}

func TestReplayShow(t *testing.T) {
	for name, lines := range map[string][]string{
		"matrix/TestMatrix/segv/mpich-srun":          {"The other 3 ranks were ended afterwards.", "1 [2] main", "← SIGSEGV 3 [0-1,3] main", "MPI_Sendrecv MPICH 4", "--rank 2"},
		"matrix/TestMatrix/segv/mpich-srun -n1":      {"This verdict is provisional: n1 has not reported, and more may have failed there.", "Ranks that no node reported: 0-1."},
		"matrix/TestMatrix/recursion/mpich-mpiexec":  {"times)", "Findings", "[stack-overflow]"},
		"matrix/cgroups/TestMatrix/oom/openmpi-srun": {"Peak memory rank 2 on n2: "},
		"scenarios/TestStaticProgramStuckInInit":     {"Launchers", "hydra_pmi_proxy"},
		"scenarios/TestScript/python":                {"<module> train.py:7 load train.py:3 ← origin Next"},
		"scenarios/TestSideLogs":                     {"Gaps", "4 side logs were not kept"},
		"run/TestSnapshotLeavesAHealthyJobAlone":     {"has not ended: it is making progress."},
	} {
		says(t, text(func(w io.Writer) { render.Show(w, replay.Report(t, name), false) }), lines...)
	}
	r := replay.Report(t, "matrix/TestMatrix/double-free/mpich-mpiexec")
	says(t, text(func(w io.Writer) { render.Show(w, r, true) }), "malloc_printerr", "the job printed: ", "Launchers")
	says(t, text(func(w io.Writer) { render.Report(w, r) }), "configured with: ", "The threads of rank 2 on n2", "SIGABRT) #0 ")
	says(t, text(func(w io.Writer) { render.Node(w, r.Nodes[0].Part) }), "Node n1", "Step 0 (tasks: 2, nodes: 2)", "stack 8388608", "libmpich.so")
}

func TestReplayStacksOfAlikeRanksArePrintedOnce(t *testing.T) {
	r := replay.Report(t, "scenarios/TestCancelledScript/asleep")
	var s render.Stacks
	for _, k := range r.Ranks {
		s.Ranks = append(s.Ranks, render.RankStacks{Entry: k.Entry(), Of: k, Threads: k.Threads()})
	}
	for _, l := range r.Launchers {
		s.Launchers = append(s.Launchers, render.LauncherStacks{Launcher: l, Threads: l.Threads()})
	}
	says(t, text(s.Write), "Ranks 0-1 on n1 (victim, SIG", "thread 1 of 1 #0 ", "The launcher on n1")
}

func TestReplayEnvironments(t *testing.T) {
	ranks := replay.Report(t, "scenarios/TestEnvSkew").Ranks
	differences := launch.Differences(ranks, func(name string) bool { return name != "OMP_NUM_THREADS" })
	says(t, text(func(w io.Writer) { render.Differences(w, differences, nil) }), "OMP_NUM_THREADS [2-3] 64 [0-1] (not set)")
	says(t, text(func(w io.Writer) { _ = render.DifferencesJSON(w, differences, nil) }), `"value": "", "set": false, "ranks": [ 0, 1 ]`)
	says(t, text(func(w io.Writer) { _ = render.EnvironmentJSON(w, ranks[2].Node.Environ(ranks[2].Process().Env)) }), `"OMP_NUM_THREADS": "64"`)
}

func TestReplayListGroupsOneBug(t *testing.T) {
	var jobs []render.Listed
	for _, name := range []string{"segv/mpich-srun", "assert/mpich-srun", "segv/openmpi-mpiexec", "segv/openmpi-srun -n1"} {
		jobs = append(jobs, render.NewListed(replay.Report(t, "matrix/TestMatrix/"+name), 1))
	}
	says(t, text(func(w io.Writer) { render.List(w, jobs) }), "JOB USER NAME ENDED KIND CAUSE", "signal (provisional) rank 2 on n2 died of SIGSEGV")
	groups := render.GroupBySignature(jobs)
	says(t, text(func(w io.Writer) { render.Groups(w, groups) }), jobs[0].Verdict.Signature+" seen 3 times, always on n2", "(provisional for ", "seen once")
}
