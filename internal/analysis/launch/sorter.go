package launch

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/base/signals"
	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
)

// sorted is what the processes of one node were.
type sorted struct {
	ranks     []Rank
	runs      []run
	launchers []*Launcher
}

// A run is ranks in a row that belong to one launch.
type run struct {
	key   string    // of the launch, or "" for one of its own
	start time.Time // of the first
	count int
}

// A sorter sorts the processes of one node after another, in the same memory.
type sorter struct {
	table      processTable
	tasks      map[task]bool // those that srun started
	candidates []candidate
	claimants  []*Rank
	chosen     []*Rank
	variables  variableFilter
	room       []Rank
	made       int // ranks
}

type task struct {
	step    string
	pid, id int
}

// A candidate is a process that may be a rank.
type candidate struct {
	Rank
	traits Traits
	key    string // of its launch
}

// claim is a rank that one or more of a node's processes say they are.
type claim struct {
	launch string
	rank   int
}

// sort leaves a packed part packed.
func (s *sorter) sort(n *Node) (result sorted) {
	if n.Packed == nil {
		return s.sortUnpacked(n)
	}
	n.Inspect(func() {
		n.unpacked = s.table.fill(n.Part)
		result = s.sortUnpacked(n)
		n.unpacked = nil
	})
	return result
}

func (s *sorter) sortUnpacked(n *Node) (result sorted) {
	result.launchers, s.chosen = s.findCandidates(n), s.chosen[:0]
	s.settleClaims(n)
	result.ranks = s.newRanks(len(s.chosen))
	var traits recent[Traits]
	var calls *threadCalls
	for i, r := range s.chosen {
		if key := s.candidates[r.index].key; i == 0 || key == "" || key != result.runs[len(result.runs)-1].key {
			result.runs = append(result.runs, run{key: key, start: r.Process().Start})
			traits = recent[Traits]{} // each run is to have its own Launch
		}
		result.runs[len(result.runs)-1].count++
		r.commonEnv, calls = s.variables.common(r.Process().Env), r.readCalls(calls)
		result.ranks[i] = *r
		result.ranks[i].Traits, result.ranks[i].calls = traits.share(*r.Traits), calls
	}
	return result
}

// newRanks cuts the lists of many nodes from one, since the allocator would round each up by as much as an eighth.
func (s *sorter) newRanks(n int) (ranks []Rank) {
	if len(s.room) < n {
		s.room = make([]Rank, n*min(1+s.made/max(n, 1), 64))
	}
	ranks, s.room, s.made = s.room[:n:n], s.room[n:], s.made+n
	return ranks
}

// settleClaims fills s.chosen from s.claimants.
func (s *sorter) settleClaims(n *Node) {
	rising := true
	for i := 1; i < len(s.claimants) && rising; i++ {
		rising = s.claimants[i-1].Rank < s.claimants[i].Rank
	}
	if rising { // as on most nodes, and so no two have one number
		s.chosen = append(s.chosen, s.claimants...)
		return
	}
	for _, claimants := range lists.GroupBy(s.claimants, func(r *Rank) claim { return claim{s.candidates[r.index].key, r.Rank} }) {
		rivals := n.rivals(claimants)
		for _, family := range rivals {
			s.choose(family, len(rivals) > 1)
		}
	}
}

// findCandidates fills s.candidates by process, and s.claimants. It returns the processes that are launchers instead.
func (s *sorter) findCandidates(n *Node) (launchers []*Launcher) {
	if s.tasks == nil {
		s.tasks = map[task]bool{}
	}
	clear(s.tasks)
	for _, step := range n.Steps {
		for i := 0; i < len(step.Tasks) && IsNumbered(step.ID); i++ {
			s.tasks[task{step.ID, step.Tasks[i].PID, step.Tasks[i].ID}] = true
		}
	}
	processes := n.table().all
	workers, agents := n.findWorkers(processes)
	s.candidates, s.claimants = slices.Grow(s.candidates[:0], len(processes))[:len(processes)], s.claimants[:0]
	for i, p := range processes {
		parent := n.byPID(p.Parent)
		n.TookSIGBUS = n.TookSIGBUS || slices.ContainsFunc(p.Snapshots, tookSIGBUS)
		if n.startsRanks(p) || agents[p] {
			// srun forks a copy of itself, which only cleans up after it.
			if parent == nil || programOf(parent) != programOf(p) || agents[p] {
				launchers = append(launchers, newLauncher(n, i))
			}
			continue
		}
		c := &s.candidates[i]
		r := c.describe(n, i)
		if isProxyHelper(r, parent) {
			continue
		}
		claimed := n.numberedBy(p)
		if claimed.Rank != nil {
			r.Rank, r.Size = claimed.Rank.Number, claimed.Rank.Size
		}
		if w := workers[p]; w != nil {
			r.Rank, r.Size, r.isWorker, r.spawned, c.key = w.rank.Number, w.rank.Size, true, w.spawned, w.launch
		} else {
			c.key = n.launchKey(claimed)
		}
		r.IsTask = s.tasks[task{p.Step, p.PID, r.Rank}]
		r.bySrun = n.ranDirectly(p.Step)
		r.Unnumbered = lacksNumber(r, parent)
		if e := p.Exit; e != nil && e.Status.Signal() == signals.KILL && e.Killer != 0 && n.byPID(e.Killer) != nil {
			r.KilledByLauncher = n.startsRanks(n.byPID(e.Killer))
		}
		s.claimants = append(s.claimants, r)
	}
	return launchers
}

func tookSIGBUS(s archive.Snapshot) bool {
	return s.Signal != nil && s.Signal.Number == signals.BUS || s.Fault != nil && s.Fault.Number == signals.BUS
}

// choose takes the one process that did a rank's work, of several that have its number.
func (s *sorter) choose(claimants []*Rank, contested bool) {
	holder := chooseHolder(withoutTorchHelpers(claimants))
	if s.chosen = append(s.chosen, holder); contested {
		holder.Contested, holder.Unnumbered, holder.Rank = true, true, -1
		s.candidates[holder.index].key = ownKey(holder.Host, holder.Process())
	}
	// A child that crashed is no rank, but may be the cause.
	for _, r := range claimants {
		if r != holder && r.How >= Faulted && holder.How < Faulted {
			r.Rank, r.isWorker, r.spawned, s.candidates[r.index].key = -1, false, false, ""
			s.chosen = append(s.chosen, r)
		}
	}
}

// directKey starts the key of a process that the script started itself.
const directKey = '.'

// launchKey is the same for the ranks of one launch, on whichever node. p is the process whose variables give a rank its number.
func (n *Node) launchKey(p *archive.Process) string {
	getenv := func(name string) string { return n.Getenv(p.Env, name) }
	if p.Rank == nil || !IsNumbered(p.Step) && p.Rank.Variable == mpi.SlurmRankVariable {
		// What the script runs inherits its SLURM_PROCID of 0.
		return ownKey(n.Host, p)
	} else if id := cmp.Or(p.Rank.Launch, mpi.LaunchID(p.Rank.Variable, getenv)); id != "" {
		return "pmix " + id
	}
	proxy := n.ancestor(p, func(a *archive.Process) bool { return mpi.IsProxy(programOf(a)) })
	isLauncher := func(a *archive.Process) bool { return mpi.IsLauncher(programOf(a)) }
	switch {
	// A task may run an mpiexec of its own, which then forks its proxy.
	case proxy != nil && (!IsNumbered(p.Step) || n.ancestor(proxy, isLauncher) != nil):
		return "proxy " + n.Host + " " + strconv.Itoa(proxy.PID)
	case IsNumbered(p.Step):
		return "step " + p.Step
	}
	return "script"
}

// ownKey is that of a process that has a launch to itself.
func ownKey(host string, p *archive.Process) string {
	return string(directKey) + host + " " + strconv.Itoa(p.PID)
}
