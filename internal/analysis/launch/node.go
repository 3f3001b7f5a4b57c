package launch

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/backtrace"
	"github.com/jobcrash/jobcrash/internal/analysis/script"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
	"github.com/jobcrash/jobcrash/internal/hpc/torch"
	"github.com/jobcrash/jobcrash/internal/stack/python"
)

// Node is a part, with what is worked out once for all of its processes.
type Node struct {
	*archive.Part
	*backtrace.Table
	Host string
	// Holds reports whether an item is at hand. It is nil where none is.
	Holds func(archive.Item) bool
	// TookSIGBUS means that one of its processes took SIGBUS. NewJob sets it.
	TookSIGBUS bool

	sets     []moduleSet // by Process.Modules, plus one for archive.None
	unpacked *processTable
	scripts  map[[2]string]*script.Script
	signals  recent[archive.Signal]
	named    []*archive.Call // the latest calls of which only the function is known
}

type moduleSet struct {
	modules       []*archive.Module
	library       *archive.Module
	python, torch bool
}

// NewNode prepares a part for analysis.
func NewNode(p *archive.Part) *Node { return newNode(p, new(backtrace.Shared)) }

func newNode(p *archive.Part, stacks *backtrace.Shared) *Node {
	n := &Node{Part: p, Table: stacks.NewTable(p), Host: slurm.ShortHost(p.Node.Name), sets: make([]moduleSet, 1)}
	for _, set := range p.ModuleSets {
		modules := lists.Map(set, func(i int) *archive.Module { return &p.Modules[i] })
		isPython := slices.ContainsFunc(modules, func(m *archive.Module) bool {
			return strings.Contains(m.Path, "python") && python.IsInterpreter(m.Path)
		})
		n.sets = append(n.sets, moduleSet{
			modules, lists.Find(modules, func(m *archive.Module) bool { return m.MPI != nil }),
			isPython, isPython && slices.ContainsFunc(modules, func(m *archive.Module) bool { return torch.IsLibrary(path.Base(m.Path)) }),
		})
	}
	return n
}

// root returns the process of the batch script or of jobcrash run's command, or nil.
func (n *Node) root() *archive.Process {
	if tasks := n.Tasks(cmp.Or(n.StepByID(slurm.BatchStep), n.StepByID(archive.CommandStep))); len(tasks) > 0 {
		return n.byPID(tasks[0].PID)
	}
	return nil
}

// ancestor returns the nearest ancestor of a process that matches, or nil.
func (n *Node) ancestor(p *archive.Process, match func(*archive.Process) bool) *archive.Process {
	for depth := 0; depth < maxDepth && n.byPID(p.Parent) != nil; depth++ {
		if p = n.byPID(p.Parent); match(p) {
			return p
		}
	}
	return nil
}

// isTask reports whether Slurm started a process, or jobcrash run did.
func (n *Node) isTask(p *archive.Process) bool {
	return slices.ContainsFunc(n.Tasks(n.StepByID(p.Step)), func(t archive.Task) bool { return t.PID == p.PID })
}

// ModulesOf returns the executable and the libraries that a process loaded.
func (n *Node) ModulesOf(p *archive.Process) []*archive.Module { return n.sets[p.Modules+1].modules }

// Library returns the MPI library that a process loaded, or nil.
func (n *Node) Library(p *archive.Process) *archive.Module { return n.sets[p.Modules+1].library }

// IsPython reports whether a process loaded a Python interpreter.
func (n *Node) IsPython(p *archive.Process) bool { return n.sets[p.Modules+1].python }

// StepByID returns the node's share of a step, or nil.
func (n *Node) StepByID(id string) *archive.Step {
	for i := range n.Steps {
		if n.Steps[i].ID == id {
			return &n.Steps[i]
		}
	}
	return nil
}

// ranDirectly reports whether a step is one in which srun started the program, and not a launcher's proxy.
func (n *Node) ranDirectly(step string) bool {
	s := n.StepByID(step)
	return s != nil && IsNumbered(step) && (len(s.Args) == 0 || !mpi.StartsRanks(s.Args[0]))
}
