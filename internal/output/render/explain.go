package render

import (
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
	verdict.Medium: "the job failed, but no message that jobcrash knows says why",
	verdict.Low:    "nothing else in the output shows that the job failed",
}

// Explain writes the answer, how sure it is, and then the lines that it rests on. lines is how many were read.
func Explain(w io.Writer, v verdict.Verdict, inputs []string, lines int) {
	switch {
	case v.Kind == kinds.None:
		printf(w, "Nothing to explain: %s.", v.Summary)
	case v.Kind == kinds.Unknown && slices.ContainsFunc(v.Fact.Evidence, func(e joblog.Event) bool { return e.LastWords && e.LooksLikeError() }):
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
		printf(w, "Looked for the messages of Slurm, launchers, shells, languages and libraries, and for an error at the end. Lines read: %d.", lines)
		return
	}
	printf(w, "")
	for _, event := range v.Fact.Evidence {
		printf(w, "  %s:%d: %s", inputs[event.Input], event.Line, event.Text)
	}
}
