// Package launch sorts the processes of a job into launches, their ranks and their
// launchers, and tells how each process ended by itself alone. It draws no conclusion
// about which of them is to blame.
package launch

import (
	"cmp"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/backtrace"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
)

// Job is a job's processes, sorted by what they were. Its zero value has none.
type Job struct {
	Nodes     []*Node
	Launches  []*Launch // in the order they started
	Launchers []*Launcher
	byKey     map[string]*Launch
}

// NewJob sorts the processes that the parts hold.
func NewJob(parts []*archive.Part) *Job {
	j := &Job{byKey: map[string]*Launch{}, Launchers: []*Launcher{}}
	j.Nodes = make([]*Node, len(parts))
	all, stacks := make([]sorted, len(parts)), new(backtrace.Shared)
	lists.InParallel(len(parts), func(s *sorter, i int) {
		j.Nodes[i] = newNode(parts[i], stacks)
		all[i] = s.sort(j.Nodes[i])
	})
	sizes := map[string]int{}
	for _, node := range all {
		for _, run := range node.runs {
			sizes[run.key] += run.count
		}
	}
	for _, node := range all {
		j.Launchers = append(j.Launchers, node.launchers...)
		for _, run := range node.runs {
			j.add(run, node.ranks[:run.count], sizes[run.key])
			node.ranks = node.ranks[run.count:]
		}
	}
	slices.SortStableFunc(j.Launches, func(a, b *Launch) int { return a.start.Compare(b.start) })
	for _, l := range j.Launches {
		if byNumber := func(a, b *Rank) int { return cmp.Compare(a.Rank, b.Rank) }; !slices.IsSortedFunc(l.Ranks, byNumber) {
			slices.SortStableFunc(l.Ranks, byNumber)
		}
		l.Noun = l.chooseNoun()
		l.readTorch()
	}
	return j
}

// HasScript reports whether the job had a batch script, and the node that ran it has a part.
func (j *Job) HasScript() bool {
	return slices.ContainsFunc(j.Nodes, func(n *Node) bool { return n.StepByID(slurm.BatchStep) != nil })
}

// HasAllNodes reports whether the job's nodes are known, and each has a part.
func (j *Job) HasAllNodes() bool {
	seen := map[string]bool{}
	for _, n := range j.Nodes {
		seen[n.Node.Name] = true
	}
	all, err := slurm.ExpandHosts(j.Nodes[0].Job.Nodes)
	isComponent := strings.Contains(j.Nodes[0].Job.Alias, "+") // it names only its own nodes
	return err == nil && !isComponent && len(all) > 0 && !slices.ContainsFunc(all, func(name string) bool { return !seen[name] })
}

// startsRanks reports whether a process is a launcher, or the proxy of one.
func (n *Node) startsRanks(p *archive.Process) bool {
	return n.Library(p) == nil && mpi.StartsRanks(programOf(p))
}

// add puts ranks in their launch, which is to have size in all.
func (j *Job) add(run run, ranks []Rank, size int) {
	l := j.byKey[run.key]
	if l == nil {
		l = &Launch{Direct: run.key == "" || run.key[0] == directKey, start: run.start}
		if j.Launches = append(j.Launches, l); run.key != "" {
			j.byKey[run.key], l.Ranks = l, make([]*Rank, 0, size)
		}
	}
	for i := range ranks {
		r := &ranks[i]
		l.Ranks, r.Launch = append(l.Ranks, r), l
		// PyTorch may be linked with an MPI library that it does not use.
		l.Workers = r.isWorker
		l.MPI = l.MPI || r.Library() != nil && !l.Workers
	}
}

// IsNumbered reports whether a step is one that srun started.
func IsNumbered(step string) bool {
	return step != slurm.BatchStep && step != slurm.InteractiveStep && step != slurm.ExternStep && step != archive.CommandStep && step != ""
}

func programOf(p *archive.Process) string {
	if p.Executable == "" && len(p.Args) > 0 {
		return p.Args[0]
	}
	return p.Executable
}

// Listed returns the ranks that a report shows: all that a launcher started,
// but of the script's own commands only those that matter.
func (j *Job) Listed(failing *Launch) []*Rank {
	all := []*Rank{}
	for _, l := range j.Launches {
		if !l.Direct || l == failing || l.Ranks[0].Unnumbered || l.Ranks[0].How >= Faulted {
			all = append(all, l.Ranks...)
		}
	}
	return all
}

// Last returns the latest launch that matches, or nil.
func (j *Job) Last(match func(*Launch) bool) *Launch {
	for _, l := range slices.Backward(j.Launches) {
		if match(l) {
			return l
		}
	}
	return nil
}
