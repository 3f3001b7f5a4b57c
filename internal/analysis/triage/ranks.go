package triage

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/signals"
	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
)

// The roles of a Rank.
const (
	RoleOrigin   = "origin"
	RoleVictim   = "victim"
	RoleFinished = "finished"
	RoleRunning  = "running" // only in a snapshot of a job that ran on
)

// Rank is the process that did a rank's work.
type Rank struct {
	Step       string  `json:"step"`
	Rank       int     `json:"rank"` // -1 for a process that is no rank, or whose number is unknown
	Host       string  `json:"host"`
	PID        int     `json:"pid"`
	Role       string  `json:"role"`
	Core       bool    `json:"core"`
	Program    string  `json:"program"`
	End        string  `json:"end"`
	CPUs       string  `json:"cpus,omitempty"`
	PeakMemory uint64  `json:"peak_memory,omitempty"`
	Truncated  bool    `json:"truncated,omitempty"`
	Progress   string  `json:"progress,omitempty"`
	Frames     []Frame `json:"frames"`

	Node    *Node            `json:"-"`
	Process *archive.Process `json:"-"`
	Launch  *Launch          `json:"-"`
	fate    fate
	swept   bool // by a launcher's SIGKILL, which always follows something else
	// unnumbered marks a rank whose number is unknown. It has a launch to itself.
	unnumbered bool
}

// Stack returns the stack of the thread that matters.
func (r *Rank) Stack() *Stack { return r.fate.stack }

// Ended returns when the rank met its end, by its node's clock.
func (r *Rank) Ended() time.Time { return r.fate.time }

// Fault returns the signal that the rank brought upon itself. Its Number is 0 if there was none.
func (r *Rank) Fault() archive.Signal {
	if r.fate.way != faulted {
		return archive.Signal{}
	}
	return r.fate.signal
}

// OnMainThread reports whether the thread that matters is the main one.
func (r *Rank) OnMainThread() bool { return r.fate.thread == r.PID }

// Subject names ranks at the start of a sentence.
func Subject(ranks []*Rank) string { return subject(ranks) }

// HasEnv reports whether the rank lived long enough for its environment to be read.
func (r *Rank) HasEnv() bool { return r.Process.Env != nil }

// Getenv returns a variable of the rank's environment.
func (r *Rank) Getenv(name string) string { return r.Node.Getenv(r.Process.Env, name) }

// Launch is the ranks that one mpiexec or srun started, or one process that the
// script started itself.
type Launch struct {
	Ranks []*Rank // sorted
	MPI   bool    // its ranks loaded an MPI library
	// Direct means that no launcher was involved.
	Direct bool
	start  time.Time
}

// census is a job's processes, sorted by what they were.
type census struct {
	launches  []*Launch // in the order they started
	launchers []*Launcher
	byKey     map[string]*Launch
}

func takeCensus(nodes []*Node) *census {
	c := &census{byKey: map[string]*Launch{}, launchers: []*Launcher{}}
	for _, n := range nodes {
		c.addNode(n)
	}
	slices.SortStableFunc(c.launches, func(a, b *Launch) int { return a.start.Compare(b.start) })
	for _, l := range c.launches {
		slices.SortStableFunc(l.Ranks, func(a, b *Rank) int { return cmp.Compare(a.Rank, b.Rank) })
	}
	return c
}

// claim is a rank that one or more of a node's processes say they are.
type claim struct {
	launch string
	rank   int
}

func (c *census) addNode(n *Node) {
	processes := withTasks(n)
	byPID := make(map[int]*archive.Process, len(processes))
	for _, p := range processes {
		byPID[p.PID] = p
	}
	var order []claim
	claimants := map[claim][]*Rank{}
	for _, p := range processes {
		if n.startsRanks(p) {
			// srun forks a copy of itself, which only cleans up after it.
			if parent := byPID[p.Parent]; parent == nil || programOf(parent) != programOf(p) {
				c.launchers = append(c.launchers, newLauncher(n, p))
			}
			continue
		}
		r := newRank(n, p)
		r.unnumbered = lacksNumber(r, byPID[p.Parent])
		if e := p.Exit; e != nil && e.Status.Signal() == signals.KILL && e.Killer != 0 && byPID[e.Killer] != nil {
			r.swept = n.startsRanks(byPID[e.Killer])
		}
		k := claim{launchKey(r, byPID), r.Rank}
		if claimants[k] == nil {
			order = append(order, k)
		}
		claimants[k] = append(claimants[k], r)
	}
	for _, k := range order {
		holder := slices.MinFunc(claimants[k], betterClaim)
		c.add(k.launch, holder)
		// A child that crashed is no rank, but may be the cause.
		for _, r := range claimants[k] {
			if r != holder && r.fate.way >= faulted && holder.fate.way < faulted {
				r.Rank = -1
				c.add("", r)
			}
		}
	}
}

// startsRanks reports whether a process is a launcher, or the proxy of one.
func (n *Node) startsRanks(p *archive.Process) bool {
	return n.Library(p) == nil && mpi.StartsRanks(programOf(p))
}

func (c *census) add(key string, r *Rank) {
	l := c.byKey[key]
	if l == nil {
		l = &Launch{Direct: key == "" || key[0] == directKey, start: r.Process.Start}
		if c.launches = append(c.launches, l); key != "" {
			c.byKey[key] = l
		}
	}
	l.Ranks, r.Launch = append(l.Ranks, r), l
	l.MPI = l.MPI || r.Node.Library(r.Process) != nil
}

// withTasks adds to a node's processes the tasks of which only the status is known.
func withTasks(n *Node) []*archive.Process {
	processes := make([]*archive.Process, 0, len(n.Processes))
	known := make(map[int]bool, len(n.Processes))
	for i := range n.Processes {
		processes, known[n.Processes[i].PID] = append(processes, &n.Processes[i]), true
	}
	for _, s := range n.Steps {
		for _, t := range s.Tasks {
			if !known[t.PID] && isNumbered(s.ID) {
				processes = append(processes, &archive.Process{
					PID: t.PID, Start: s.Start, Step: s.ID, Args: s.Args, Env: s.Env, Exit: t.Exit, Modules: archive.None,
					Rank: &archive.Rank{Number: t.ID, Size: s.TaskCount},
				})
			}
		}
	}
	return processes
}

func isNumbered(step string) bool {
	return step != slurm.BatchStep && step != slurm.InteractiveStep && step != slurm.ExternStep && step != archive.CommandStep && step != ""
}

func programOf(p *archive.Process) string {
	if p.Executable == "" && len(p.Args) > 0 {
		return p.Args[0]
	}
	return p.Executable
}

func newRank(n *Node, p *archive.Process) *Rank {
	r := &Rank{
		Step: p.Step, Rank: -1, Host: n.Host, PID: p.PID, Role: RoleVictim, Program: programOf(p), End: DescribeExit(p.Exit),
		CPUs: p.CPUs, PeakMemory: p.PeakMemory, Node: n, Process: p, fate: n.fateOf(p),
	}
	r.Frames, r.Truncated = r.fate.stack.Frames, r.fate.stack.Truncated
	if p.Rank != nil {
		r.Rank = p.Rank.Number
	}
	if r.fate.way == exited && r.fate.code == 0 {
		r.Role = RoleFinished
	} else if r.fate.way == running {
		r.End, r.Progress = "running", n.progressOf(p)
		if n.Ending != nil && n.Ending.Reason == archive.EndingNone {
			r.Role = RoleRunning
		}
	}
	return r
}

// directKey starts the key of a process that the script started itself.
const directKey = '.'

// launchKey is the same for the ranks of one launch, on whichever node.
func launchKey(r *Rank, byPID map[int]*archive.Process) string {
	p := r.Process
	if id := mpi.LaunchID(r.Getenv); id != "" {
		return "pmix " + id
	}
	if isNumbered(p.Step) && p.Rank != nil {
		return "step " + p.Step
	}
	// What the script runs inherits its SLURM_PROCID of 0.
	if p.Rank == nil || p.Rank.Variable == "SLURM_PROCID" {
		return string(directKey) + r.Host + " " + strconv.Itoa(p.PID)
	}
	for depth := 0; depth < 64 && byPID[p.Parent] != nil; depth++ {
		if p = byPID[p.Parent]; mpi.IsProxy(programOf(p)) {
			return "proxy " + r.Host + " " + strconv.Itoa(p.PID)
		}
	}
	return "script"
}

// betterClaim puts first the process that loaded the MPI library, ahead of the
// wrapper that started it and the children that inherited its variables.
func betterClaim(a, b *Rank) int {
	score := func(r *Rank) int {
		switch {
		case r.Node.Library(r.Process) != nil:
			return 0
		case r.fate.way >= faulted && !mpi.IsWrapper(r.Program):
			return 1
		case mpi.IsWrapper(r.Program):
			return 3
		}
		return 2
	}
	// Of two programs that a wrapper ran in turn, one that finished yields to the next.
	yields := func(a, b *Rank) bool { return a.Role == RoleFinished && a.fate.time.Before(b.Process.Start) }
	if score(a) == 0 && score(b) == 0 && yields(a, b) != yields(b, a) {
		return b.Process.Start.Compare(a.Process.Start)
	}
	// Of a script's commands, the last to end is the one that it was running.
	if sa, sb := score(a), score(b); sa != sb || sa != 2 {
		return cmp.Or(cmp.Compare(sa, sb), a.Process.Start.Compare(b.Process.Start))
	}
	return b.fate.time.Compare(a.fate.time)
}

// listed returns the ranks that a report shows: all that a launcher started,
// but of the script's own commands only those that matter.
func (c *census) listed(failing *Launch) []*Rank {
	all := []*Rank{}
	for _, l := range c.launches {
		if !l.Direct || l == failing || l.Ranks[0].unnumbered || l.Ranks[0].fate.way >= faulted {
			all = append(all, l.Ranks...)
		}
	}
	return all
}

// maxWorld bounds the size that a rank's environment may claim.
const maxWorld = 1 << 24

// absent lists the numbers below the world's size that no process claimed.
func (l *Launch) absent() []int {
	missing := []int{}
	if l == nil || l.Direct || l.Ranks[0].Process.Rank == nil {
		return missing
	}
	seen := Numbers(l.Ranks)
	for n := range min(l.Ranks[0].Process.Rank.Size, maxWorld) {
		if len(seen) > 0 && seen[0] == n {
			seen = seen[1:]
		} else {
			missing = append(missing, n)
		}
	}
	return missing
}
