package launch

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/backtrace"
	"github.com/jobcrash/jobcrash/internal/base/lists"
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

	Node    *Node `json:"-"`
	Outcome `json:"-"`
	index   int32 // in its node's table of processes
}

// Process returns all that was recorded of the launcher. It unpacks the launcher's part.
func (l *Launcher) Process() *archive.Process { return l.Node.table().all[l.index] }

// Is reports whether p is the launcher's process.
func (l *Launcher) Is(p *archive.Process) bool { return l.Node.is(l.index, p) }

func newLauncher(n *Node, index int) *Launcher {
	p := n.table().all[index]
	l := &Launcher{
		Role: "launcher", Step: p.Step, Host: n.Host, PID: p.PID, Path: programOf(p), Command: append([]string{}, p.Args...),
		End: DescribeExit(p.Exit), Node: n, Outcome: n.outcomeOf(p), index: int32(index),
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

// IsLauncher reports whether a process is one of the job's launchers.
func (j *Job) IsLauncher(p *archive.Process) bool {
	return slices.ContainsFunc(j.Launchers, func(l *Launcher) bool { return l.Is(p) })
}

// StarterOf returns the launcher that the script ran to start a launch, or nil.
func (j *Job) StarterOf(l *Launch) (starter *Launcher) {
	if l.Direct {
		return nil
	}
	// The clock of the launcher's own node is the one to go by.
	first := cmp.Or(lists.Find(l.Ranks, func(r *Rank) bool { return r.Node.root() != nil }), l.Ranks[0])
	start, step := first.Process().Start, first.Node.StepByID(first.Step)
	for _, c := range j.Launchers {
		if IsNumbered(c.Step) || c.Role == "proxy" {
			continue
		}
		skew := time.Second
		if c.Node == first.Node {
			skew = 0
		}
		parent := c.Node.byPID(c.Process().Parent)
		fits := (parent == nil || !c.Node.startsRanks(parent)) &&
			!c.Process().Start.After(start.Add(skew)) && (c.Process().Exit == nil || !c.Process().Exit.Time.Before(start.Add(-skew))) &&
			(!first.bySrun || mpi.IsSrun(c.Path) && endsLike(c.Command, step.Args))
		if fits && (starter == nil || c.Process().Start.After(starter.Process().Start) && !c.Process().Start.After(start)) {
			starter = c
		}
	}
	return starter
}

// endsLike reports whether srun's arguments may end with a step's. Slurm resolves the program's path.
func endsLike(srun, step []string) bool {
	if len(srun) == 0 || len(step) == 0 || srun[len(srun)-1] == archive.LeftOut {
		return true
	}
	at := len(srun) - len(step)
	return at > 0 && path.Base(srun[at]) == path.Base(step[0]) && slices.Equal(srun[at+1:], step[1:])
}
