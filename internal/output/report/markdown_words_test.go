package report_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/output/report"
	"github.com/jobcrash/jobcrash/internal/storage/jobdata"
	"github.com/jobcrash/jobcrash/test/madeup"
	"github.com/jobcrash/jobcrash/test/replay"
)

func markdownOf(t *testing.T, path string, with report.Extras) string {
	t.Helper()
	job, err := jobdata.OpenFile(path)
	if err != nil {
		t.Fatal(err)
	}
	defer job.Close()
	var out strings.Builder
	format, err := report.Choose("md", "", with)
	if err == nil {
		err = format(&out, analysis.Analyze(job))
	}
	if err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestMarkdownSpeaksTheJobsLanguage(t *testing.T) {
	talk := regexp.MustCompile(`(?i).*(\branks?\b|\bmpi\b|prox).*`)
	for name, c := range map[string]struct {
		words string
		mpi   bool
	}{
		"Script.python":          {"Stacks of the processes that the verdict names\n\nProcess ", false},
		"Script.exit":            {"## Slurm and runtime variables\n\nThe script:", false},
		"Script.command":         {"\nTask 0 on `n1`", false},
		"CancelledScript.asleep": {"cancelled", false},
		"PythonException":        {"Stacks of the ranks that the verdict names\n\nRank 2 on `n2`", true},
	} {
		out := markdownOf(t, "../../../test/replay/testdata/scenarios/"+name+".zip", report.Extras{Arguments: true})
		if found := talk.FindAllString(prose(t, out), -1); !strings.Contains(out, c.words) || (found != nil) != c.mpi {
			t.Errorf("%s should have %q, and has %q:\n%s", name, c.words, found, out)
		}
	}
}

func TestArgumentsOnlyOnRequest(t *testing.T) {
	p := madeup.Job{ID: 7, Nodes: 1, PerNode: 3, Rank: madeup.Except(map[int]madeup.Rank{2: {Stack: "pack:7 main:9", Status: 11}})}.Part(0)
	p.Processes[2].Args = []string{"./tide", "--mesh", "bay area.msh", "--api-key", "Zq81hVx0pLm3Tt7w"}
	p.Steps = append(p.Steps, archive.Step{ID: "batch", Args: []string{"/spool/slurm_script", "spring", "Zq81hVx0pLm3Tt7w"}})
	path := madeup.File(t, p)
	if out := markdownOf(t, path, report.Extras{}); strings.Contains(out, "mesh") || strings.Contains(out, "spring") {
		t.Errorf("arguments that nobody asked for:\n%s", out)
	}
	const want = "## Arguments\n\n" +
		"Rank 2 on `n0000`:\n\n```text\n./tide --mesh 'bay area.msh' --api-key '<redacted>'\n```\n\n" +
		"2 ranks (0-1) on `n0000`:\n\n```text\n/work/tide\n```\n\n" +
		"The script's:\n\n```text\nspring '<redacted>'\n```\n"
	if out := markdownOf(t, path, report.Extras{Arguments: true}); !strings.Contains(out, want) {
		t.Errorf("want:\n%s\ngot:\n%s", want, out)
	}
	if _, err := report.Choose("", "job.html", report.Extras{Arguments: true}); err == nil {
		t.Error("a page ignores the request")
	}
}

func TestMarkdownSaysWhoWaitsForWhom(t *testing.T) {
	var out strings.Builder
	if err := report.Markdown(&out, replay.Report(t, "hangs/TestVerdict/tag/cancelled")); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"was deadlocked: cancelled", "## Who waits for whom\n\n```text\n  rank 0  MPI_Ssend to rank 2, tag 5 ", "The other 2 ranks waited for them in MPI_Allreduce."} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("it lacks %q:\n%.1500s", want, &out)
		}
	}
}
