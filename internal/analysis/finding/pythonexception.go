package finding

import (
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/backtrace"
	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/analysis/witness"
	"github.com/jobcrash/jobcrash/internal/base/kinds"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
)

func init() { register(90, "python-exception", pythonException) }

// pythonException needs the stacks too, since programs print tracebacks and carry on.
func pythonException(j *Job) *Finding {
	var e *witness.Fact
	for _, f := range j.Facts {
		if f.Type == witness.Message && f.Said.Kind == joblog.PythonTraceback && f.Signal == 0 && !f.Said.Victim {
			e = f
		}
	}
	if e == nil || j.Verdict.Signal != "" || j.Verdict.Kind == kinds.OOM {
		return nil
	}
	// After an exception the interpreter exits, and mpi4py then finalizes or aborts.
	raised := j.Verdict.Origins
	if j.Verdict.Hang {
		raised = lists.Where(j.ranks(), func(r *launch.Rank) bool { return r.Stack.Call == mpi.Finalize })
	}
	waiting := lists.Where(j.ranks(), func(r *launch.Rank) bool {
		call := r.Stack.Call
		return call != "" && call != mpi.Finalize && call != mpi.Abort
	})
	if len(raised) == 0 || len(waiting) == 0 || !usesMpi4py(raised[:1]) {
		return nil
	}
	at := ""
	if len(e.Stack.Frames) > 0 {
		at = " in " + e.Stack.Frames[0].String()
	}
	f := &Finding{
		Message: sentence("%s raised an exception%s while %s waited in %s: %.200s",
			launch.Subject(raised), at, launch.Subject(waiting), waiting[0].Stack.Call, e.Said.Message),
		Evidence: lists.Map(e.Stack.Frames, func(f backtrace.Frame) string { return "in " + f.String() }),
		Advice:   "Fix or catch the exception.",
	}
	if j.Verdict.Hang {
		f.Advice += " Start the script with python -m mpi4py, so that an exception ends the job instead of hanging it."
	}
	return f
}

func usesMpi4py(ranks []*launch.Rank) bool {
	return slices.ContainsFunc(images(ranks), func(im *image) bool {
		return slices.ContainsFunc(im.modules, func(m *archive.Module) bool { return strings.Contains(m.Path, "/mpi4py/") })
	})
}
