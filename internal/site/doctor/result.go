package doctor

import (
	"fmt"
	"io"
	"strings"

	"github.com/jobcrash/jobcrash/internal/output/render"
)

// Status is how a check came out.
type Status string

// The statuses. Only Fail counts against a node.
const (
	Pass Status = "pass"
	Warn Status = "warn" // jobs are captured, but late, in part or at some risk
	Fail Status = "fail"
	Skip Status = "skip" // not for this node or caller, or it needs a check that failed
)

// Result is the outcome of one check.
type Result struct {
	ID      string `json:"id"`
	Status  Status `json:"status"`
	Message string `json:"message"`
	Fix     string `json:"fix"`
}

func say(status Status, format string, args ...any) Result {
	return Result{Status: status, Message: fmt.Sprintf(format, args...)}
}

func (r Result) fix(format string, args ...any) Result {
	r.Fix = fmt.Sprintf(format, args...)
	return r
}

// Report is the JSON of doctor.
type Report struct {
	Schema int      `json:"schema"`
	Host   string   `json:"host"`
	Role   string   `json:"role"`
	OK     bool     `json:"ok"`
	Checks []Result `json:"checks"`
}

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
