package launch

import (
	"cmp"
	"path"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/backtrace"
	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
)

// Launcher is an mpiexec or srun, or one of its proxies.
type Launcher struct {
	Role    string            `json:"role"` // "launcher" or "proxy"
	Step    string            `json:"step"`
	Host    string            `json:"host"`
	PID     int               `json:"pid"`
	Path    string            `json:"path"`
	Version string            `json:"version"`
	Command []string          `json:"command"`
	End     string            `json:"end"`
	Frames  []backtrace.Frame `json:"frames"`

	Node    *Node            `json:"-"`
	Process *archive.Process `json:"-"`
	Outcome `json:"-"`
}

func newLauncher(n *Node, p *archive.Process) *Launcher {
	l := &Launcher{
		Role: "launcher", Step: p.Step, Host: n.Host, PID: p.PID, Path: programOf(p), Command: append([]string{}, p.Args...),
		End: DescribeExit(p.Exit), Node: n, Process: p, Outcome: n.outcomeOf(p),
	}
	l.Frames = l.Stack.Frames
	if mpi.IsProxy(l.Path) {
		l.Role = "proxy"
	}
	for _, m := range n.ModulesOf(p) {
		// Hydra links Slurm's library, whose version is only srun's.
		if !strings.HasPrefix(path.Base(m.Path), "libslurm") {
			l.Version = cmp.Or(l.Version, m.Version)
		}
	}
	if path.Base(l.Path) == "srun" {
		l.Version = cmp.Or(l.Version, n.Node.SlurmVersion)
	}
	return l
}
