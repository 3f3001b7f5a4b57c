package finding

import (
	"cmp"

	"github.com/jobcrash/jobcrash/internal/analysis/witness"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/hpc/shell"
)

func init() { register(25, "missing-module", missingModule) }

// missingModule explains what follows: a script goes on without the module, and then lacks its programs and libraries.
func missingModule(j *Job) *Finding {
	if e := j.told("module: command not found", "module: not found"); e != nil {
		return &Finding{
			Message:  "The script could not run the command module, so it loaded no modules.",
			Evidence: []string{quote(e)},
			Advice:   "Start the script with #!/bin/bash -l, or source the site's set-up of modules in it.",
		}
	}
	f := lists.Find(j.Facts, func(f *witness.Fact) bool { return f.Said.Source == "modules" })
	if f == nil {
		return nil
	}
	name := cmp.Or(f.Said.Name, "NAME")
	return &Finding{
		Message:  sentence("The script could not load a module: %.200s", f.Said.Message),
		Evidence: []string{quote(&f.Said)},
		Advice:   "Run module spider " + shell.Quote(name) + " or module avail, to see which versions there are and what must be loaded first.",
	}
}
