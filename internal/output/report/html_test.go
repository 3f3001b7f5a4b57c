package report

import (
	"slices"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/analysis/witness"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/test/replay"
)

func markedLines(outputs ...output) (lines []string) {
	for _, o := range outputs {
		lines = append(lines, lists.Map(lists.Where(o.Pieces, func(p piece) bool { return p.Marked }), func(p piece) string { return p.Text })...)
	}
	return lines
}

func TestReplayPageMarksTheVerdictsLines(t *testing.T) {
	replay.Each(t, func(t *testing.T, _ replay.Case, r *analysis.Report) {
		outputs, _ := outputsOf(r)
		marked := strings.Join(markedLines(outputs...), "\n")
		for _, e := range r.Verdict.Fact.Evidence {
			if r.Verdict.Fact.Witness <= witness.Output && !strings.Contains(marked, strings.Fields(e.Text)[0]) {
				t.Errorf("%q is not among the marked lines:\n%s", e.Text, marked)
			}
		}
	})
}

func TestACrashKnownFromItsStackHasItsBannerMarked(t *testing.T) {
	outputs, _ := outputsOf(replay.Report(t, "matrix/TestMatrix/segv/mpich-srun"))
	if marked := strings.Join(markedLines(outputs...), "\n"); !strings.Contains(marked, "Segmentation fault") {
		t.Errorf("marked: %q", marked)
	}
}

func TestFindEvent(t *testing.T) {
	long := strings.Repeat("x", 50_000)
	for name, c := range map[string]struct {
		head, tail string
		event      joblog.Event
		want       []int
	}{
		"by its line":       {"oops\nfine\noops\n", "", joblog.Event{Text: "oops", Line: 1}, []int{0}},
		"in the tail":       {"oops\n", "oops\noops\n", joblog.Event{Text: "oops", Input: 1, Line: 1}, []int{1}},
		"at a wrong line":   {"oops\nfine\noops\n", "", joblog.Event{Text: "oops", Line: 99}, []int{2}},
		"cut and labelled":  {"3: \x1b[31moops\x1b[0m and more\n", "", joblog.Event{Text: "oops and...", Line: 1}, []int{0}},
		"within a long one": {long + "oops" + long, "", joblog.Event{Text: "oops", Line: 1}, []int{0}},
		"joined":            {"oops\nraise E(oops)\nE: oops here\nother work\n| oops there |\n", "", joblog.Event{Text: "oops", Line: 1, Name: "E", Message: "oops here oops there"}, []int{2, 0, 4}},
		"absent":            {"fine\n", "", joblog.Event{Text: "oops", Line: 1}, nil},
	} {
		text := &archive.Text{Head: []byte(c.head), Tail: []byte(c.tail)}
		marks := findEvent(text, c.event)
		if got := lists.Map(marks, func(m mark) int { return m.line }); !slices.Equal(got, c.want) {
			t.Errorf("%s: lines %v, not %v", name, got, c.want)
		}
		for _, line := range markedLines(newOutput(text, marks)) {
			if !strings.Contains(line, "oops") || len(line) > 2*pageLineBytes {
				t.Errorf("%s: it shows %d bytes: %.80q", name, len(line), line)
			}
		}
	}
}
