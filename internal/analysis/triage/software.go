package triage

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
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

func libraries(nodes []*Node) []Library {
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

// Launcher is an mpiexec or srun, or one of its proxies.
type Launcher struct {
	Role    string   `json:"role"` // "launcher" or "proxy"
	Step    string   `json:"step"`
	Host    string   `json:"host"`
	PID     int      `json:"pid"`
	Path    string   `json:"path"`
	Version string   `json:"version"`
	Command []string `json:"command"`
	End     string   `json:"end"`
	Frames  []Frame  `json:"frames"`

	Node    *Node            `json:"-"`
	Process *archive.Process `json:"-"`
	fate    fate
}

func newLauncher(n *Node, p *archive.Process) *Launcher {
	l := &Launcher{
		Role: "launcher", Step: p.Step, Host: n.Host, PID: p.PID, Path: programOf(p), Command: append([]string{}, p.Args...),
		End: DescribeExit(p.Exit), Node: n, Process: p, fate: n.fateOf(p),
	}
	l.Frames = l.fate.stack.Frames
	if mpi.IsProxy(l.Path) {
		l.Role = "proxy"
	}
	if p.Modules != archive.None {
		for _, i := range n.ModuleSets[p.Modules] {
			// Hydra links Slurm's library, whose version is only srun's.
			if m := n.Modules[i]; !strings.HasPrefix(path.Base(m.Path), "libslurm") {
				l.Version = cmp.Or(l.Version, m.Version)
			}
		}
	}
	if path.Base(l.Path) == "srun" {
		l.Version = cmp.Or(l.Version, n.Node.SlurmVersion)
	}
	return l
}

// slurmMPIType returns the --mpi of a launch that srun started directly, or "".
func slurmMPIType(l *Launch) string {
	if l == nil || l.Direct || !isNumbered(l.Ranks[0].Step) {
		return ""
	}
	i := slices.IndexFunc(l.Ranks, (*Rank).HasEnv)
	if i < 0 {
		return ""
	}
	r := l.Ranks[i]
	for _, s := range r.Node.Steps {
		if s.ID == r.Step && len(s.Args) > 0 && mpi.IsProxy(s.Args[0]) {
			return ""
		}
	}
	return mpi.SlurmType(r.Getenv)
}
