package finding

import (
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/analysis/triage"
	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
)

// pythonException needs the stacks too, since programs print tracebacks and carry on.
func pythonException(j *job) *triage.Finding {
	var e *joblog.Event
	for i, said := range j.events {
		if said.Kind == joblog.PythonTraceback && said.Signal == 0 && !said.Victim && !said.Lost {
			e = &j.events[i]
		}
	}
	if e == nil || j.Verdict.Signal != "" || j.Verdict.Kind == triage.KindOOM {
		return nil
	}
	// After an exception the interpreter exits, and mpi4py then finalizes or aborts.
	raised := j.Verdict.Origins
	if j.Verdict.Hang {
		raised = where(j.ranks(), func(r *triage.Rank) bool { return r.Stack().Call == mpi.Finalize })
	}
	waiting := where(j.ranks(), func(r *triage.Rank) bool {
		call := r.Stack().Call
		return call != "" && call != mpi.Finalize && call != mpi.Abort
	})
	if len(raised) == 0 || len(waiting) == 0 || !usesMpi4py(raised[:1]) {
		return nil
	}
	at := ""
	if len(e.Frames) > 0 {
		at = " in " + e.Frames[0].String()
	}
	f := &triage.Finding{
		Message: sentence("%s raised an exception%s while %s waited in %s: %.200s",
			triage.Subject(raised), at, triage.Subject(waiting), waiting[0].Stack().Call, e.Message),
		Advice: "Fix or catch the exception.",
	}
	for _, frame := range e.Frames {
		f.Evidence = append(f.Evidence, "in "+frame.String())
	}
	if j.Verdict.Hang {
		f.Advice += " Start the script with python -m mpi4py, so that an exception ends the job instead of hanging it."
	}
	return f
}

func usesMpi4py(ranks []*triage.Rank) bool {
	return slices.ContainsFunc(images(ranks), func(im *image) bool {
		return slices.ContainsFunc(im.modules, func(m *archive.Module) bool { return strings.Contains(m.Path, "/mpi4py/") })
	})
}
