package finding

import (
	"fmt"
	"slices"

	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
)

func init() { register(100, "collective-mismatch", collectiveMismatch) }

// collectives begin the names of the calls that every rank of a communicator must make.
var collectives = []string{
	"MPI_Allgather", "MPI_Allreduce", "MPI_Alltoall", "MPI_Barrier", "MPI_Bcast", "MPI_Exscan", "MPI_Gather", "MPI_Reduce",
	"MPI_Scan", "MPI_Scatter", "MPI_Neighbor_", "MPI_Comm_dup", "MPI_Comm_split", "MPI_Comm_create", "MPI_Cart_create",
	"MPI_Win_create", "MPI_Win_allocate", "MPI_Win_fence", "MPI_File_open", "MPI_File_close", mpi.Finalize,
}

func collectiveMismatch(j *Job) *Finding {
	if e := j.said(joblog.MPIError, "truncated", "do not match across processes"); e != nil && hasPrefix(e.Function, collectives...) {
		return &Finding{
			Message:  sentence("The ranks called %s with different sizes", e.Function),
			Evidence: []string{fmt.Sprintf("%s failed: %.300s", e.Function, e.Message)},
			Advice:   "Print the count, datatype and root on each rank before that call: they must agree.",
		}
	}
	// A rank that raised is in MPI_Finalize for a reason that is already given.
	if !j.Verdict.Hang || j.Verdict.Launch == nil || pythonException(j) != nil {
		return nil
	}
	// While any rank does something else, the others may just be waiting for it.
	waits := j.Verdict.Launch.Waits()
	other := slices.IndexFunc(waits, func(w launch.Wait) bool { return w.Call != waits[0].Call })
	if other < 0 || slices.ContainsFunc(waits, func(w launch.Wait) bool { return !hasPrefix(w.Call, collectives...) }) {
		return nil
	}
	most, few := waits[0], waits[other]
	return &Finding{
		Message: sentence("%s %s in %s while %s %s in %s", launch.Subject(few.Ranks), verb(len(few.Ranks), "was", "were"), few.Call,
			launch.Subject(most.Ranks), verb(len(most.Ranks), "was", "were"), most.Call),
		Advice: "All ranks of a communicator must make the same collective calls in the same order. " +
			"Unless these are on different communicators, look for a branch or an early return that only some ranks take.",
		Evidence: lists.Map(waits, func(w launch.Wait) string {
			return fmt.Sprintf("%s: %s from %s", launch.Subject(w.Ranks), w.Call, place(w.Ranks[0]))
		}),
	}
}
