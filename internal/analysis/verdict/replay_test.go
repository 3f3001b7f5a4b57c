package verdict_test

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/analysis/verdict"
	"github.com/jobcrash/jobcrash/test/replay"
)

func TestReplayVerdicts(t *testing.T) {
	replay.Each(t, func(t *testing.T, c replay.Case, r *analysis.Report) {
		v, got := r.Verdict, replay.Brief(r.Verdict)
		if v.Provisional {
			got += " provisional"
		}
		matches, _ := path.Match(c.Verdict, got) // a bad pattern matches nothing
		lacks := slices.ContainsFunc(c.Words, func(words string) bool { return !strings.Contains(v.Summary, words) })
		if !matches || v.Rule != c.Rule || lacks {
			t.Errorf("\n got %s | %s | %s\nwant %s | %s | %s", got, v.Rule, v.Summary, c.Verdict, c.Rule, strings.Join(c.Words, " ... "))
		}
	})
}

func TestReplayProvesEveryRule(t *testing.T) {
	for _, rule := range verdict.Rules() {
		if !slices.ContainsFunc(replay.Cases(), func(c replay.Case) bool { return c.Rule == rule }) {
			t.Errorf("no line of test/replay/testdata/cases.txt is decided by the rule %s", rule)
		}
	}
}

// With its part alone, the node of a rank that failed under MPI must know to archive the job.
func TestReplayOnTheOriginsNode(t *testing.T) {
	replay.Each(t, func(t *testing.T, c replay.Case, r *analysis.Report) {
		if c.Rule != "mpi-failure" || len(c.Without) > 0 || len(r.Verdict.Origins) == 0 || r.Verdict.Kind == "launch" {
			return
		}
		node := r.Verdict.Origins[0].Node
		if v, failed := analysis.JudgeNode(node.Part); !failed {
			t.Errorf("%s alone would not archive it: %s", node.Host, v.Summary)
		}
	})
}

// Slurm's status archives these jobs. The same evidence with a script that went on is no failure.
func TestReplayArchivesNoBareStatus(t *testing.T) {
	for _, name := range []string{"scenarios/TestScript/command", "scenarios/TestScript/python-exit"} {
		p := replay.Case{Test: name, Without: []string{"slurm"}}.Parts(t)[0]
		if v, failed := analysis.JudgeNode(p); failed {
			t.Errorf("%s is archived: %s", name, v.Summary)
		}
	}
}

func TestReplayEndingsAreNamedForIgnore(t *testing.T) {
	const preempted = "output n1: slurmstepd: error: *** JOB %d ON n1 CANCELLED AT 2026-01-02T03:05:05 DUE TO PREEMPTION ***"
	c := replay.Case{Test: "scenarios/TestCancelledScript/asleep"}
	if ending := analysis.Judge(c.Job(t)).Verdict.Ending(); ending != "cancelled" {
		t.Errorf("a scancel is %q", ending)
	}
	c.Added = fmt.Sprintf(preempted, c.Parts(t)[0].Job.ID)
	if v := analysis.Judge(c.Job(t)).Verdict; v.Ending() != "preemption" || v.Kind != "cancelled" {
		t.Errorf("a preemption is %q: %s", v.Ending(), v.Summary)
	}
	if ending := replay.Report(t, "scenarios/TestCancelledScript/after-python").Verdict.Ending(); ending != "" {
		t.Errorf("an error before a scancel is %q", ending)
	}
}
