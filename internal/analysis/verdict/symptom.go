package verdict

import (
	"cmp"
	"fmt"

	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/analysis/witness"
	"github.com/jobcrash/jobcrash/internal/base/signals"
)

// describeSymptom says what the output shows where that decides nothing, or returns "".
func describeSymptom(f *witness.Fact) string {
	switch said := f.Said; {
	case said.Lost:
		return "processes lost a peer or gave up waiting for one, and the output does not show why"
	case said.Kind == joblog.Signal && f.ByStatus:
		return fmt.Sprintf("a process ended with %d, which this launcher prints both for %s and for an exit status", said.Code, signals.Name(said.Signal))
	case said.Kind == joblog.Signal:
		return "processes were ended by " + signals.Name(said.Signal) + ", and the output does not show who sent it or why"
	case said.Kind == joblog.PythonTraceback:
		return "the output goes on after a traceback of " + cmp.Or(said.Name, "Python") + ", and does not show that the job failed"
	case said.Kind == joblog.RuntimeError:
		return "a process ended with status 0 at `" + said.Message + "`, and the output does not show whether that was a failure"
	case said.Kind == joblog.Cancelled:
		return "step " + said.Step + " was cancelled, and the output does not show by whom or why"
	}
	return ""
}
