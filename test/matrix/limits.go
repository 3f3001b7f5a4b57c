package matrix

import "github.com/jobcrash/jobcrash/test/lab"

// limits are the cases that a build or launcher cannot support.
var limits = []struct {
	applies func(Case, lab.Launcher) bool
	reason  string
}{
	{
		func(c Case, l lab.Launcher) bool { return c.Static && l.MPI.StaticFlags == nil },
		"The package has no static MPI library.",
	},
	{
		func(c Case, l lab.Launcher) bool { return c.Source == python && l.MPI.Python == "" },
		"Its packager has no mpi4py for this build.",
	},
	{
		func(c Case, l lab.Launcher) bool { return c.Name == "mpi-error" && l.Name == "mvapich-mpiexec" },
		"Its launcher leaves a rank running, which Slurm cannot end without cgroups. The verdict is right, and that rank's stack is a gap.",
	},
}

// Unsupported returns the reason why the case cannot run there, or "".
func (c Case) Unsupported(launcher lab.Launcher) string {
	for _, limit := range limits {
		if limit.applies(c, launcher) {
			return limit.reason
		}
	}
	return ""
}
