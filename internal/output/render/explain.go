package render

import (
	"fmt"
	"io"
	"slices"

	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/analysis/verdict"
	"github.com/jobcrash/jobcrash/internal/base/kinds"
)

// ExplainJSON writes a verdict from a job's output alone. inputs are the names of its files.
func ExplainJSON(w io.Writer, v verdict.Verdict, inputs []string) error {
	type explained struct {
		verdict.Verdict
		Confidence string         `json:"confidence"`
		Evidence   []joblog.Event `json:"evidence"`
	}
	return JSON(w, map[string]any{"schema": analysis.Schema, "inputs": inputs, "verdict": explained{v, v.Confidence(), append([]joblog.Event{}, v.Fact.Evidence...)}})
}

// doubts say why a verdict from the output alone is less than sure.
var doubts = map[string]string{
	verdict.Medium: "the job failed, but the output does not show for certain why",
	verdict.Low:    "nothing else in the output shows that the job failed",
}

// Explain writes the answer, how sure it is, and then the lines that it rests on.
func Explain(w io.Writer, v verdict.Verdict, inputs []string, output *joblog.Log) {
	switch {
	case v.Kind == kinds.None:
		printf(w, "Nothing to explain: %s.", v.Summary)
	case v.Kind == kinds.Unknown && slices.ContainsFunc(v.Fact.Evidence, isClue):
		printf(w, "Cause uncertain: %s.", v.Summary)
	case v.Kind == kinds.Unknown:
		printf(w, "Cause unknown: %s.", v.Summary)
	default:
		printf(w, "Failed (%s): %s.", v.Kind, v.Summary)
	}
	if doubt := doubts[v.Confidence()]; doubt != "" && len(v.Fact.Evidence) > 0 {
		printf(w, "Confidence is %s: %s.", v.Confidence(), doubt)
	}
	if len(v.Fact.Evidence) == 0 {
		writeSearch(w, output)
		return
	}
	printf(w, "")
	for _, event := range v.Fact.Evidence {
		printf(w, "  %s:%d: %s", inputs[event.Input], event.Line, event.Text)
	}
}

// isClue reports whether a line may be why the job failed.
func isClue(e joblog.Event) bool {
	if e.LastWords {
		return e.LooksLikeError()
	}
	return e.Kind == joblog.Complaint || !e.Victim && (e.Kind == joblog.PythonTraceback || e.Kind == joblog.RuntimeError || e.Kind == joblog.Launch)
}

// writeSearch says what was looked at in vain. A program may fail in words that sound like any others, so its last are given.
func writeSearch(w io.Writer, output *joblog.Log) {
	last := ""
	if words := output.LastWords(); words != nil && words[0].LooksLikeError() {
		last = fmt.Sprintf(` The nearest to one, which need not have been fatal, is "%.200s".`, words[0].Quote())
	} else if words != nil {
		last = fmt.Sprintf(` The last words were "%.200s".`, words[0].Quote())
	}
	printf(w, "Lines searched for known messages and for an error at the end: %d.%s", output.Lines(), last)
}
