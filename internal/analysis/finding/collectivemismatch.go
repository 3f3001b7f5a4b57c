package finding

import (
	"cmp"
	"fmt"

	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/analysis/waitgraph"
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
	g := j.Verdict.Fact.Waits
	if !j.Verdict.Hang || j.Verdict.Undecided() || g == nil || pythonException(j) != nil {
		return nil
	}
	f := &Finding{Advice: "All ranks of a communicator must make the same collective calls in the same order, with the same root. " +
		"Look for a branch or an early return that only some ranks take."}
	few, most := launch.CommonCall(g.Cause), launch.CommonCall(g.Waiting)
	switch {
	case (g.Shape == waitgraph.Collectives || g.Shape == waitgraph.Finalized) && few != "" && few != most && hasPrefix(most, collectives...):
		f.Message = sentence("%s %s in %s while %s %s in %s", launch.Subject(g.Cause), verb(len(g.Cause), "was", "were"), few,
			launch.Subject(g.Waiting), verb(len(g.Waiting), "was", "were"), most)
	case g.Shape == waitgraph.Collectives:
		f.Message = sentence("The ranks made different collective calls: %s", g.Difference)
	default:
		return nil
	}
	if !g.Deadlock {
		f.Advice += " It is no error if these calls are on different communicators."
	}
	for _, group := range g.Groups {
		if group.Function != "" {
			f.Evidence = append(f.Evidence, fmt.Sprintf("%s: %s from %s", launch.Numbered(group.Ranks), group.Doing, cmp.Or(group.Place, "an unknown place")))
		}
	}
	return f
}
