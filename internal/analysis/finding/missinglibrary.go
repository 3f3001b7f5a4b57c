package finding

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/analysis/witness"
	"github.com/jobcrash/jobcrash/internal/base/lists"
)

func init() { register(30, "missing-library", missingLibrary) }

func missingLibrary(j *Job) *Finding {
	e := cmp.Or(j.said(joblog.MissingLibrary), j.said(joblog.PythonTraceback, "cannot open shared object file", "undefined symbol: "))
	if e == nil {
		return nil
	}
	f := &Finding{
		Evidence: []string{quote(e)},
		Advice:   "Run ldd on the program on that node. Load the modules that it was built with, or add the library's directory to LD_LIBRARY_PATH.",
	}
	on := ""
	if failed := lists.Where(j.ranks(), func(r *launch.Rank) bool {
		return r.Status.Code() == witness.LoaderStatus
	}); len(failed) > 0 {
		on = " on " + hosts(failed)
		if read := lists.Where(failed, (*launch.Rank).HasEnv); len(read) > 0 {
			f.Evidence = append(f.Evidence, fmt.Sprintf("on %s, LD_LIBRARY_PATH=%s", read[0].Host, read[0].Getenv("LD_LIBRARY_PATH")))
		}
	}
	switch {
	case e.Kind == joblog.PythonTraceback:
		f.Message = sentence("Python could not load a library: %.200s", e.Message)
	case strings.Contains(e.Text, "cannot open"):
		f.Message = sentence("The loader could not find %s%s", e.Name, on)
	default:
		f.Message = sentence("The loader could not use %s%s: %.200s", e.Name, on, e.Message)
	}
	return f
}
