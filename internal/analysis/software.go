package analysis

import (
	"slices"

	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
)

// Library is an MPI library that the job loaded.
type Library struct {
	Vendor    string `json:"vendor"`
	Version   string `json:"version"`
	Device    string `json:"device"`
	Configure string `json:"configure"`
	Compilers string `json:"compilers"`
	Path      string `json:"path"`
	BuildID   string `json:"build_id"`
}

func (l Library) String() string { return l.Vendor + " " + l.Version }

func libraries(nodes []*launch.Node) []Library {
	all := []Library{}
	for _, n := range nodes {
		for _, m := range n.Modules {
			if b := m.MPI; b != nil && len(all) < maxLibraries {
				if l := (Library{b.Vendor, b.Version, b.Device, b.Configure, b.Compilers, m.Path, m.BuildID}); !slices.Contains(all, l) {
					all = append(all, l)
				}
			}
		}
	}
	return all
}

const maxLibraries = 64

// slurmMPIType returns the --mpi of a launch that srun started directly, or "".
func slurmMPIType(l *launch.Launch) string {
	if l == nil || l.Direct || !launch.IsNumbered(l.Ranks[0].Step) {
		return ""
	}
	r := lists.Find(l.Ranks, (*launch.Rank).HasEnv)
	if r == nil {
		return ""
	} else if s := r.Node.StepByID(r.Step); s != nil && len(s.Args) > 0 && mpi.IsProxy(s.Args[0]) {
		return ""
	}
	return mpi.SlurmType(r.Getenv)
}
