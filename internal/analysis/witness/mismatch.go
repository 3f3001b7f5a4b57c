package witness

import (
	"slices"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
)

// Mismatch is a launcher that cannot tell a program's MPI library about the other ranks.
type Mismatch struct {
	Launcher       string
	Library        *archive.Module
	Offered, Needs string // protocols; the first may be ""
	Size           int    // how many processes were started
	// Singletons means that they got through MPI_Init, each as a world of its own.
	Singletons bool
}

// findMismatch returns nil if the launcher fits, or if nothing shows that MPI_Init
// was called: many a program links MPI and never uses it.
func findMismatch(l *launch.Launch, log *joblog.Log) *Mismatch {
	r := lists.Find(l.Ranks, func(r *launch.Rank) bool { return r.Library() != nil })
	if l.Direct || r == nil || r.Process().Rank == nil || r.Process().Rank.Size < 2 || !r.HasEnv() {
		return nil
	}
	modules := lists.Map(r.Modules(), func(m *archive.Module) string { return m.Path })
	m := &Mismatch{Library: r.Library(), Size: r.Process().Rank.Size}
	m.Launcher, m.Offered = mpi.Offer(r.Process().Rank.Variable, r.Getenv)
	if m.Needs = mpi.Needs(m.Library.MPI, modules); m.Needs == "" || m.Needs == m.Offered {
		return nil
	}
	m.Singletons = !slices.ContainsFunc(l.Ranks, func(r *launch.Rank) bool { return r.Stack.Call == mpi.Init })
	warned := slices.ContainsFunc(log.Events, func(e joblog.Event) bool { return e.Kind == joblog.Singletons })
	if m.Singletons && !warned && !mpi.Initialized(m.Library.MPI, modules) {
		return nil
	}
	return m
}
