package triage

import (
	"fmt"
	"path"
	"slices"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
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

// Mismatch returns nil if the launcher fits, or if nothing shows that MPI_Init
// was called: many a program links MPI and never uses it.
func (l *Launch) Mismatch(log *joblog.Log) *Mismatch {
	i := slices.IndexFunc(l.Ranks, func(r *Rank) bool { return r.Node.Library(r.Process) != nil })
	if l.Direct || i < 0 {
		return nil
	}
	r := l.Ranks[i]
	if r.Process.Rank == nil || r.Process.Rank.Size < 2 || !r.HasEnv() {
		return nil
	}
	var modules []string
	for _, i := range r.Node.ModuleSets[r.Process.Modules] {
		modules = append(modules, r.Node.Modules[i].Path)
	}
	m := &Mismatch{Library: r.Node.Library(r.Process), Size: r.Process.Rank.Size}
	m.Launcher, m.Offered = mpi.Offer(r.Getenv)
	if m.Needs = mpi.Needs(m.Library.MPI, modules); m.Needs == "" || m.Needs == m.Offered {
		return nil
	}
	m.Singletons = !slices.ContainsFunc(l.Ranks, func(r *Rank) bool { return r.fate.stack.Call == mpi.Init })
	warned := slices.ContainsFunc(log.Events, func(e joblog.Event) bool { return e.Kind == joblog.Singletons })
	if m.Singletons && !warned && !mpi.Initialized(m.Library.MPI, modules) {
		return nil
	}
	return m
}

// wrongLauncher comes first: whatever ranks do without their peers follows from
// that, and often they exit with 0.
func (q *inquiry) wrongLauncher() *Verdict {
	var v *Verdict
	detail := ""
	for _, l := range q.launches {
		if !l.MPI || l.Direct {
			continue
		}
		m, c := l.Mismatch(q.log), findCause(l, q.log, q.notice.time)
		switch {
		case c != nil && c.way >= faulted && !c.ranks[0].fate.stack.InMPI(), m == nil && (c != nil || l.cut()):
			return nil // a failure in its own right
		case m != nil && v == nil:
			program, library := path.Base(l.Ranks[0].Program), m.Library.MPI.Vendor
			v, detail = &Verdict{Kind: KindLaunch, Launch: l}, library+m.Launcher
			v.Summary = fmt.Sprintf("%s failed in MPI_Init, since it uses %s and was started by %s", program, library, m.Launcher)
			if m.Singletons {
				v.Summary = fmt.Sprintf("%s ran as %d separate jobs of one rank, since it uses %s and was started by %s", program, m.Size, library, m.Launcher)
			}
		}
	}
	if v == nil {
		return nil
	}
	return v.blame(v.Launch, nil, detail)
}
