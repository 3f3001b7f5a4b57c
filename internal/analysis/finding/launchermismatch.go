package finding

import (
	"cmp"
	"fmt"

	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/analysis/witness"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
)

func init() { register(10, "launcher-mismatch", launcherMismatch) }

// srunTypes are the arguments of srun --mpi that offer each protocol.
var srunTypes = map[string]string{mpi.PMI: "pmi2", mpi.PMIx: "pmix"}

func launcherMismatch(j *Job) *Finding {
	if f := lists.Find(j.Facts, func(f *witness.Fact) bool { return f.Mismatch != nil }); f != nil {
		m, effect := f.Mismatch, "MPI_Init failed"
		if m.Singletons {
			effect = fmt.Sprintf("each of the %d processes was rank 0 of 1", m.Size)
		}
		return &Finding{
			Message: sentence("%s uses %s, which does not fit %s, so %s", f.Name, release(m.Library), m.Launcher, effect),
			Evidence: []string{
				fmt.Sprintf("%s needs a launcher that speaks %s", m.Library.Path, m.Needs),
				fmt.Sprintf("%s offered %s", m.Launcher, cmp.Or(m.Offered, "neither PMI nor PMIx")),
			},
			Advice: fmt.Sprintf("Start it with the mpiexec of that %s, or with srun --mpi=%s.", m.Library.MPI.Vendor, srunTypes[m.Needs]),
		}
	}
	// Libraries that choose their client at run time say so themselves.
	e := cmp.Or(j.said(joblog.Singletons, "singletons"), j.said(joblog.Launch, "direct launched", "PMI", "pmi"))
	if e == nil {
		return nil
	}
	return &Finding{
		Message:  "The MPI library could not reach the launcher's process manager.",
		Evidence: []string{quote(e)},
		Advice:   "Start the program with its own MPI's mpiexec, or choose the type that it was built for from srun --mpi=list.",
	}
}
