// Package matrix fails jobs in every known way, on every MPI and launcher, and
// checks jobcrash's verdict and each rank's stack. It is a library so that the
// tests in the VM share its table.
package matrix

import (
	"cmp"
	"slices"

	"github.com/jobcrash/jobcrash/test/lab"
)

// Case is one way for a job to end, and what jobcrash must say of it.
type Case struct {
	Name string

	Source  string   // in testdata; faults.c unless set
	Flags   []string // for the compiler
	Static  bool     // the MPI library is linked into the program
	Fault   string   // the program's first argument; Name unless set
	Ranks   []int    // its other arguments, and verdict.ranks
	Script  string   // the job, with %s for the launcher and %s for the program
	Nodes   int      // 2 unless set
	PerNode int      // ranks; 2 unless set
	Memory  string   // a limit for each node, which only Slurm's cgroup plugins enforce
	End     Ending
	Racy    bool // the origin and its victims die within moments of each other

	// Output is where "jobcrash run" writes, if that and not the plugin captures the job.
	Output string

	Kind, Signal string   // a job of no kind must not be archived
	Words        []string // in the summary
	AnyRanks     bool     // every rank tries to fail, and whichever got there are the origin
	Cycle        bool     // all ranks wait for each other, so the verdict names them all
	Function     string   // on the origin's stack, at the line marked "FAULT Function"
	Calls        []string // on the origin's stack, at any line
	Others       []string // on every other stack; wait_in_mpi unless set
	Findings     []string // the ids of all that it raises
	OthersRole   string   // victim unless set
}

// Ending is what ends a job.
type Ending int

// The endings. Those from Cancel on come once every rank is stuck.
const (
	// ByItself falls back on scancel if the job outlives its origin. srun takes no
	// notice of an exit with 0, and Hydra at times leaves the other node running
	// after any exit.
	ByItself Ending = iota
	Cancel
	TimeLimit
)

func (c Case) source() string { return cmp.Or(c.Source, "faults.c") }
func (c Case) perNode() int   { return cmp.Or(c.PerNode, 2) }
func (c Case) nodes() int     { return cmp.Or(c.Nodes, 2) }
func (c Case) size() int      { return c.nodes() * c.perNode() }
func (c Case) hangs() bool    { return c.End >= Cancel }

// Named returns the ranks that the verdict must name.
func (c Case) Named() (ranks []int) {
	if !c.Cycle {
		return c.Ranks
	}
	for rank := range c.size() {
		ranks = append(ranks, rank)
	}
	return ranks
}

// RoleOfOthers returns that of the ranks that are not among Ranks.
func (c Case) RoleOfOthers() string {
	if c.Cycle {
		return "origin"
	}
	return cmp.Or(c.OthersRole, "victim")
}

func (c Case) host(rank int) string { return lab.Nodes[rank/c.perNode()] }

func (c Case) hosts(ranks []int) (hosts []string) {
	for _, rank := range ranks {
		hosts = append(hosts, c.host(rank))
	}
	return slices.Compact(hosts)
}

func (c Case) others() []string {
	if c.Others == nil {
		return []string{"wait_in_mpi"}
	}
	return c.Others
}

// OnOneNode returns the case with all its ranks on n1.
func (c Case) OnOneNode() Case {
	c.Nodes, c.PerNode = 1, c.size()
	return c
}
