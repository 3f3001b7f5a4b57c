package render

import (
	"io"

	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/analysis/verdict"
	"github.com/jobcrash/jobcrash/internal/base/kinds"
)

// ExplainJSON writes a verdict from a job's output alone. inputs are the names of its files.
func ExplainJSON(w io.Writer, v verdict.Verdict, inputs []string) error {
	type explained struct {
		verdict.Verdict
		Evidence []joblog.Event `json:"evidence"`
	}
	return JSON(w, map[string]any{"schema": analysis.Schema, "inputs": inputs, "verdict": explained{v, append([]joblog.Event{}, v.Fact.Evidence...)}})
}

// Explain writes the answer, and then the lines that it rests on.
func Explain(w io.Writer, v verdict.Verdict, inputs []string) {
	switch v.Kind {
	case kinds.None:
		printf(w, "Nothing to explain: %s.", v.Summary)
	case kinds.Unknown:
		printf(w, "Cause unknown: %s.", v.Summary)
	default:
		printf(w, "Failed (%s): %s.", v.Kind, v.Summary)
	}
	if len(v.Fact.Evidence) > 0 {
		printf(w, "")
	}
	for _, event := range v.Fact.Evidence {
		printf(w, "  %s:%d: %s", inputs[event.Input], event.Line, event.Text)
	}
}
