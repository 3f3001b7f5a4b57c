package render

import (
	"io"

	"github.com/jobcrash/jobcrash/internal/analysis/verdict"
)

// ExplainDumps writes what the dumps of PyTorch's flight recorder show.
func ExplainDumps(w io.Writer, v verdict.Verdict) {
	printf(w, "According to the flight recorder, %s.", v.Summary)
}
