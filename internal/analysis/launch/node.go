package launch

import (
	"slices"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/backtrace"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
)

// Node is a part, with what is worked out once for all of its processes.
type Node struct {
	*archive.Part
	*backtrace.Table
	Host      string
	libraries []*archive.Module // by module set
}

// NewNode prepares a part for analysis.
func NewNode(p *archive.Part) *Node {
	n := &Node{Part: p, Table: backtrace.NewTable(p), Host: slurm.ShortHost(p.Node.Name)}
	for _, set := range p.ModuleSets {
		var library *archive.Module
		if i := slices.IndexFunc(set, func(m int) bool { return p.Modules[m].MPI != nil }); i >= 0 {
			library = &p.Modules[set[i]]
		}
		n.libraries = append(n.libraries, library)
	}
	return n
}

// Library returns the MPI library that a process loaded, or nil.
func (n *Node) Library(p *archive.Process) *archive.Module {
	if p.Modules == archive.None {
		return nil
	}
	return n.libraries[p.Modules]
}

// ModulesOf returns the executable and the libraries that a process loaded.
func (n *Node) ModulesOf(p *archive.Process) (modules []*archive.Module) {
	if p.Modules != archive.None {
		for _, i := range n.ModuleSets[p.Modules] {
			modules = append(modules, &n.Modules[i])
		}
	}
	return modules
}

// StepByID returns the node's share of a step, or nil.
func (n *Node) StepByID(id string) *archive.Step {
	if i := slices.IndexFunc(n.Steps, func(s archive.Step) bool { return s.ID == id }); i >= 0 {
		return &n.Steps[i]
	}
	return nil
}
