package render

import (
	"io"

	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/analysis/triage"
)

// Explanation is a verdict from a job's output alone, and the JSON of explain.
type Explanation struct {
	Schema  int            `json:"schema"`
	Inputs  []string       `json:"inputs"` // what the evidence's input numbers stand for
	Verdict joblog.Verdict `json:"verdict"`
}

// Explain writes the answer, and then the lines that it rests on.
func Explain(w io.Writer, e Explanation) {
	switch v := e.Verdict; v.Kind {
	case "none":
		printf(w, "Nothing to explain: %s.", v.Summary)
	case triage.KindUnknown:
		printf(w, "Cause unknown: %s.", v.Summary)
	default:
		printf(w, "Failed (%s): %s.", v.Kind, v.Summary)
	}
	if len(e.Verdict.Evidence) > 0 {
		printf(w, "")
	}
	for _, event := range e.Verdict.Evidence {
		printf(w, "  %s:%d: %s", e.Inputs[event.Input], event.Line, event.Text)
	}
}
