package render

import (
	"fmt"
	"io"

	"github.com/jobcrash/jobcrash/internal/triage"
)

// Listed is a job in a list: a triage.Report without its detail.
type Listed struct {
	triage.Job
	Attempt int            `json:"attempt"`
	Verdict triage.Verdict `json:"verdict"`
}

// List writes a job a line.
func List(w io.Writer, jobs []Listed) {
	t := table(w)
	defer t.Flush()
	printf(t, "JOB\tUSER\tNAME\tENDED\tCAUSE")
	for _, j := range jobs {
		id := JobID(j.Job)
		if j.Attempt > 1 {
			id += fmt.Sprintf(" (attempt %d)", j.Attempt)
		}
		printf(t, "%s\t%s\t%.24s\t%s\t%s", id, j.User, j.Name, j.End.Local().Format("2006-01-02 15:04"), j.Verdict.Summary)
	}
}
