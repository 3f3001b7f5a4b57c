package finding

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/lazy"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/hpc/shell"
)

func init() { register(35, "missing-package", missingPackage) }

// A language says how its interpreter reports a package that it cannot find.
type language struct {
	name, phrase string
	variables    []string // that decide where it looks
	advice       string   // with the interpreter and the package
}

var languages = []language{
	{"Python", "No module named ", []string{"VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH", "PYTHONHOME"},
		"Activate the environment that has it in the script, or install it for this interpreter with %s -m pip install. The package that holds %s may have another name."},
	{"R", "there is no package called ", []string{"R_LIBS", "R_LIBS_USER", "CONDA_PREFIX"},
		"Load the same R as when you installed it, or run install.packages(%[2]q) in this one."},
	{"Julia", "ArgumentError: Package ", []string{"JULIA_PROJECT", "JULIA_DEPOT_PATH"},
		"Start %s with the --project that has %s, or add it with Pkg.add."},
	{"Perl", "Can't locate ", []string{"PERL5LIB"}, "Add the directory that holds %[2]s to PERL5LIB, or install it for %[1]s."},
}

var packageName = lazy.Regexp(`\w[\w./]*`)

func missingPackage(j *Job) *Finding {
	for _, l := range languages {
		e := j.blamed(l.phrase)
		if e == nil {
			continue
		}
		_, rest, _ := strings.Cut(e.Message, l.phrase)
		name, program, who := packageName().FindString(rest), strings.ToLower(l.name), l.name
		if own := j.Verdict.Fact.Said; own.Kind == "" && own.Cause == e.Message && !strings.Contains(own.Message, name) {
			continue // the program caught that error, and gave another reason for its end
		}
		f := &Finding{Evidence: []string{quote(e)}}
		if len(j.Verdict.Origins) > 0 {
			r := j.Verdict.Origins[0]
			program = interpreter(r)
			who += ", run as " + program + ","
			// A report goes to strangers, so it says only which of them were set.
			if set := lists.Where(l.variables, func(v string) bool { return r.Getenv(v) != "" }); set != nil {
				f.Evidence = append(f.Evidence, "where it looked depended on "+strings.Join(set, ", "))
			}
		}
		f.Message, f.Advice = sentence("%s could not find %s", who, name), fmt.Sprintf(l.advice, shell.Quote(program), name)
		return f
	}
	return nil
}

// interpreter returns the path by which a process was run. Its executable would not do:
// that of a virtual environment is a link to the system's.
func interpreter(r *launch.Rank) string {
	if len(r.Process().Args) == 0 {
		return r.Program
	}
	name := r.Process().Args[0]
	// A process that ends within milliseconds may leave no environment. Its name is then all that is sure.
	if r.Getenv("PATH") == "" {
		return name
	}
	// bash puts the path that it ran in the variable _.
	paths := []string{name, r.Getenv("_")}
	if venv := r.Getenv("VIRTUAL_ENV"); venv != "" && strings.HasPrefix(r.Getenv("PATH"), venv) {
		paths = append(paths, path.Join(venv, "bin", name))
	}
	return cmp.Or(lists.Find(paths, func(p string) bool { return strings.Contains(p, "/") && path.Base(p) == path.Base(name) }), r.Program)
}
