// Package finding looks through a job's evidence for the well-known causes of
// MPI failures. Each finding is a small file that gives its evidence and what to try.
package finding

import (
	"github.com/jobcrash/jobcrash/internal/evidence"
	"github.com/jobcrash/jobcrash/internal/triage"
)

// Analyze is triage.Analyze with the report's findings filled in.
func Analyze(job *evidence.Job) *triage.Report {
	return triage.Analyze(job)
}
