// Package finding looks through a job's evidence for the well-known causes of
// MPI failures. Each finding is a small file that gives its evidence and what to try.
package finding

import (
	"fmt"

	"github.com/jobcrash/jobcrash/internal/analysis/triage"
	"github.com/jobcrash/jobcrash/internal/storage/jobdata"
)

// checks is in the order of the output, which shows only the first few: what
// explains other findings comes before them. An id never changes.
var checks = []struct {
	id    string
	check func(*job) *triage.Finding
}{
	{"launcher-mismatch", launcherMismatch},
	{"mixed-mpi", mixedMPI},
	{"missing-library", missingLibrary},
	{"oom", outOfMemory},
	{"shm-full", shmFull},
	{"stack-overflow", stackOverflow},
	{"illegal-instruction", illegalInstruction},
	{"heap-corruption", heapCorruption},
	{"python-exception", pythonException},
	{"collective-mismatch", collectiveMismatch},
	{"kernel-message", kernelMessage},
	{"memlock-limit", memlockLimit},
	{"library-skew", librarySkew},
	{"env-skew", envSkew},
	{"no-debug-info", noDebugInfo},
}

const maxEvidence = 8

// Analyze is triage.Analyze with the report's findings filled in.
func Analyze(e *jobdata.Job) *triage.Report {
	j := newJob(triage.Analyze(e))
	for _, c := range checks {
		if f := c.check(j); f != nil {
			if more := len(f.Evidence) - maxEvidence; more > 1 {
				f.Evidence = append(f.Evidence[:maxEvidence], fmt.Sprintf("and %d more", more))
			}
			f.ID, f.Evidence = c.id, append([]string{}, f.Evidence...)
			j.Findings = append(j.Findings, *f)
		}
	}
	return j.Report
}
