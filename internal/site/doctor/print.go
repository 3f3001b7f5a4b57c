package doctor

import (
	"fmt"
	"io"
	"strings"

	"github.com/jobcrash/jobcrash/internal/output/render"
)

// Print writes a result for people.
func (r Result) Print(w io.Writer) {
	status := string(r.Status)
	if r.Status == Fail || r.Status == Warn {
		status = strings.ToUpper(status)
	}
	text, id := r.Message, r.ID
	if r.Fix != "" {
		text += "\nfix: " + r.Fix
	}
	for line := range strings.SplitSeq(text, "\n") {
		fmt.Fprintf(w, "%-4s  %-12s  %s\n", status, id, render.Line(line))
		status, id = "", ""
	}
}

// Summary counts the results.
func (r *Report) Summary() string {
	count := map[Status]int{}
	for _, c := range r.Checks {
		count[c.Status]++
	}
	return fmt.Sprintf("%s, a %s node: %d passed, %d warned, %d failed, %d skipped",
		render.Line(r.Host), r.Role, count[Pass], count[Warn], count[Fail], count[Skip])
}
