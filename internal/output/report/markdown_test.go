package report_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/analysis/finding"
	"github.com/jobcrash/jobcrash/internal/output/report"
	"github.com/jobcrash/jobcrash/internal/storage/jobdata"
	"github.com/jobcrash/jobcrash/test/madeup"
)

const hostile = "EVIL`|``<img/src=x>@EVIL[a](http://EVIL)\x1b[2J\xff```EVIL"

// markdown reports on a job in which text is everywhere, and no two ranks are alike.
func markdown(t *testing.T, nodes int, text string) string {
	t.Helper()
	job, err := jobdata.OpenFile(madeup.Job{ID: 7, Nodes: nodes, PerNode: 4, Output: strings.Repeat("```\n"+text+"\n", 100), Rank: func(n int) madeup.Rank {
		return madeup.Rank{
			Stack:  fmt.Sprintf("%s f%d:1 main:9", strings.Repeat(strings.ReplaceAll(text, ":", "")+" ", nodes/10+1), n),
			Status: archive.Status(9 + n%2*2), Env: []string{fmt.Sprintf("UCX_%d=%s", n%50, text), "INPUT=private"},
		}
	}}.File(t))
	if err != nil {
		t.Fatal(err)
	}
	defer job.Close()
	for i, p := range job.Parts {
		own := fmt.Sprint(i, "\n\n# ", text)
		p.Job.Name, p.Node.CPU, p.Modules[1].Path, p.Gaps = own, own, own, []archive.Gap{{Message: own}}
		p.Modules[1].MPI = &archive.MPIBuild{Vendor: own, Device: own, Configure: own, Compilers: own}
		p.Processes[0].Args = []string{"tide", own, text}
		p.Processes = append(p.Processes, archive.Process{PID: 9, Executable: own + "/mpiexec", Modules: archive.None})
	}
	r := analysis.Judge(job)
	r.Findings = []finding.Finding{{ID: "env-skew", Message: "INPUT is private for rank 1", Evidence: []string{"INPUT is private"}}}
	for range nodes {
		r.Findings = append(r.Findings, finding.Finding{ID: "oom", Message: text, Evidence: []string{text}, Advice: text})
	}
	var out strings.Builder
	if err := report.MarkdownWithArguments(&out, r); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// prose returns what is outside code blocks and spans, by CommonMark's rules.
func prose(t *testing.T, markdown string) (outside string) {
	t.Helper()
	ticks, fence := regexp.MustCompile("`+"), ""
	for line := range strings.Lines(markdown) {
		if fence != "" {
			if strings.HasPrefix(strings.TrimSpace(line), fence) {
				fence = ""
			}
			continue
		} else if strings.HasPrefix(line, "```") && !strings.Contains(strings.TrimLeft(line, "`"), "`") {
			fence = ticks.FindString(line)
			continue
		}
		from, open := 0, 0
		for _, run := range ticks.FindAllStringIndex(line, -1) {
			switch open {
			case 0:
				outside, open = outside+line[from:run[0]], run[1]-run[0]
				from = run[0]
			case run[1] - run[0]:
				from, open = run[1], 0
			}
		}
		outside += line[from:]
	}
	if fence != "" {
		t.Error("a code block is left open")
	}
	return outside
}

func TestMarkdownIsBoundedAndTextStaysText(t *testing.T) {
	for name, c := range map[string]struct {
		nodes int
		text  string
		cut   bool
	}{
		"small": {1, hostile, false},
		"large": {100, strings.Repeat(hostile, 40), true},
		"ticks": {100, "EVIL" + strings.Repeat("`", 2000), true},
	} {
		t.Run(name, func(t *testing.T) {
			out := markdown(t, c.nodes, c.text)
			if len(out) >= 60_000 || strings.Contains(out, "Cut to fit") != c.cut {
				t.Errorf("it takes %d bytes, and should be cut: %v", len(out), c.cut)
			}
			if !utf8.ValidString(out) || strings.ContainsFunc(out, func(r rune) bool { return r != '\n' && unicode.IsControl(r) }) {
				t.Error("it is not plain text")
			}
			if outside := prose(t, out); strings.Contains(outside, "EVIL") || strings.Count(outside, "\n## ") != 12 {
				t.Errorf("outside code, it has:\n%s", outside)
			}
			if !strings.Contains(out, "UCX_1=EVIL") || strings.Contains(out, "private") {
				t.Errorf("wrong variables:\n%s", out)
			}
		})
	}
}
