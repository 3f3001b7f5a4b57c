package launch

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/base/phrase"
	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
)

// Role is the part that a rank had in the job's end.
type Role uint8

// The roles of a Rank.
const (
	RoleOrigin Role = iota + 1
	RoleVictim
	RoleFinished
	RoleRunning // only in a snapshot of a job that ran on
)

func (r Role) String() string { return [...]string{"", "origin", "victim", "finished", "running"}[r] }

// Rank is the process that did a rank's work. A job may have a million, so it holds only what
// differs among them and is asked of them all. Entry is its JSON.
type Rank struct {
	*Traits
	Rank       int // -1 for a process that is no rank, or whose number is unknown
	PID        int
	PeakMemory uint64
	Outcome
	Motion
	// Call is the one in which it waited, and WaitsFor is for whom. The wait graph sets both.
	Call     *archive.Call
	WaitsFor *Awaited

	calls     *threadCalls
	index     int32 // in its node's table of processes
	Truncated bool
	Role      Role
}

// Traits is what the ranks of a node mostly have in common, and so share. It never changes once NewJob has returned.
// It answers for every rank what Rank.Process would have to unpack every part for.
type Traits struct {
	Step, Host, Program, Image, End string

	Node   *Node
	Launch *Launch
	// Size is that of the rank's world, or 0 if it is unknown.
	Size int
	// ModuleSet and Errors are the Modules and Errors of its process.
	ModuleSet int
	Errors    string
	// Ended means that its end was seen, with Status. KilledItself means that it sent the fatal signal.
	Status              archive.Status
	Ended, KilledItself bool
	// IsTask means that srun started the rank itself, and under its own number.
	IsTask bool
	// KilledByLauncher means by its SIGKILL, which always follows something else.
	KilledByLauncher bool
	// Unnumbered marks a rank whose number is unknown. It has a launch to itself.
	Unnumbered bool
	// Contested says why: another process had the same number at the same time.
	Contested bool

	bySrun            bool // srun started it or its wrapper, with no other launcher between
	isWorker, spawned bool // see worker
	hasEnv            bool
	commonEnv         *archive.Env // without the variables that differ by rank
	gpus              *[]GPU
}

// Awaited lists world ranks. Count is set only if the list had to be cut short. Ranks may share one.
type Awaited struct {
	Ranks []int
	Count int
}

var nobody = &Awaited{Ranks: []int{}}

// Process returns all that was recorded of the rank. It unpacks the rank's part.
func (r *Rank) Process() *archive.Process { return r.Node.table().all[r.index] }

// Is reports whether p is the rank's process.
func (r *Rank) Is(p *archive.Process) bool { return r.Node.is(r.index, p) }

// Modules returns the executable and the libraries that the rank loaded.
func (t *Traits) Modules() []*archive.Module { return t.modules().modules }

// Library returns the MPI library that the rank loaded, or nil.
func (t *Traits) Library() *archive.Module { return t.modules().library }

// LoadedPython reports whether the rank loaded a Python interpreter.
func (t *Traits) LoadedPython() bool { return t.modules().python }

func (t *Traits) modules() *moduleSet { return &t.Node.sets[t.ModuleSet+1] }

// GPUs returns those that the rank had.
func (t *Traits) GPUs() []GPU {
	if t.gpus == nil {
		return nil
	}
	return *t.gpus
}

// OfStep returns a step's own environment as that of a process which is no rank.
func OfStep(n *Node, s *archive.Step) *Rank {
	alone := NewNode(n.Part)
	alone.unpacked = &processTable{all: []*archive.Process{{Env: s.Env}}}
	return &Rank{Traits: &Traits{Step: s.ID, Host: n.Host, Node: alone, hasEnv: s.Env != nil}, Rank: -1}
}

// Fault returns the signal that the rank brought upon itself. Its Number is 0 if there was none.
func (r *Rank) Fault() archive.Signal {
	if r.How != Faulted {
		return archive.Signal{}
	}
	return *r.Signal
}

// FailedItsTask reports whether the task of srun's that the rank ran in exited with an error.
func (r *Rank) FailedItsTask() bool {
	return r.bySrun && slices.ContainsFunc(r.Node.Tasks(r.Node.StepByID(r.Step)), func(t archive.Task) bool {
		return (t.ID == r.Rank || r.isWorker) && t.Exit != nil && t.Exit.Status.Code() != 0
	})
}

// OnMainThread reports whether the thread that matters is the main one.
func (r *Rank) OnMainThread() bool { return r.thread == r.PID }

// HasPID reports whether a pid in a message may be the rank's. A process prints the one that it has in its own namespace.
func (r *Rank) HasPID(pid int) bool { return pid == r.PID || pid == r.Process().InnerPID }

// IsPastInit reports whether the rank was in an MPI call that must follow MPI_Init.
func (r *Rank) IsPastInit() bool { return r.Stack.Call != "" && r.Stack.Call != mpi.Init }

// HasEnv reports whether the rank lived long enough for its environment to be read.
func (r *Rank) HasEnv() bool { return r.hasEnv }

// Getenv returns a variable of the rank's environment.
func (r *Rank) Getenv(name string) string { return r.Node.Getenv(r.Process().Env, name) }

// Limit returns a soft limit of the rank, and whether it is known.
func (r *Rank) Limit(name string) (uint64, bool) {
	limits := r.Process().Limits
	if s := r.Node.StepByID(r.Step); s != nil {
		limits = slices.Concat(limits, s.Limits)
	}
	l := lists.Find(limits, func(l archive.Limit) bool { return l.Name == name })
	return l.Soft, l.Name != ""
}

// describe makes the candidate of the process with that index.
func (c *candidate) describe(n *Node, index int) *Rank {
	p, r := n.table().all[index], &c.Rank
	c.traits = Traits{
		Step: p.Step, Host: n.Host, Program: programOf(p), Image: p.Image, End: DescribeExit(p.Exit),
		Node: n, ModuleSet: p.Modules, Errors: p.Errors, hasEnv: p.Env != nil,
	}
	*r = Rank{
		Traits: &c.traits, Rank: -1, PID: p.PID, Role: RoleVictim, PeakMemory: p.PeakMemory,
		Outcome: n.outcomeOf(p), Motion: n.motionOf(p), WaitsFor: nobody, index: int32(index),
	}
	if r.Truncated = r.Stack.Truncated; len(p.GPUs) > 0 {
		r.gpus = new(n.GPUsOf(p))
	}
	if e := p.Exit; e != nil {
		r.Ended, r.Status, r.KilledItself = true, e.Status, e.Killer == p.PID
	}
	if p.Rank != nil {
		r.Rank, r.Size = p.Rank.Number, p.Rank.Size
	}
	if r.How == Exited && r.Code == 0 {
		r.Role = RoleFinished
	} else if r.How == Running {
		r.End = "running"
		if n.Ending != nil && n.Ending.Reason == archive.EndingNone {
			r.Role = RoleRunning
		}
	}
	return r
}

// lacksNumber reports whether an mpiexec or its proxy started r, which then failed or was
// killed before its environment was read. Only that could have said which rank it was.
func lacksNumber(r *Rank, parent *archive.Process) bool {
	return r.Process().Rank == nil && (!r.HasEnv() || r.Image != "" && parent != nil && parent.Image == "") && r.Role != RoleFinished && !mpi.IsRemoteShell(r.Program) &&
		parent != nil && r.Node.startsRanks(parent) && !mpi.IsSrun(programOf(parent))
}

// isProxyHelper reports whether r is a command that a proxy ran for itself. A proxy
// numbers its ranks, so such a command has only the task number that it inherited.
func isProxyHelper(r *Rank, parent *archive.Process) bool {
	return parent != nil && mpi.IsProxy(programOf(parent)) && r.How < Faulted && r.Library() == nil &&
		r.Process().Rank != nil && r.Process().Rank.Variable == mpi.SlurmRankVariable
}

// Numbers returns the ranks' numbers, sorted, each once.
func Numbers(ranks []*Rank) []int {
	numbers := make([]int, 0, len(ranks))
	for _, r := range ranks {
		if r.Rank >= 0 {
			numbers = append(numbers, r.Rank)
		}
	}
	slices.Sort(numbers)
	return slices.Compact(numbers)
}

// Hosts returns the ranks' hosts, sorted, each once.
func Hosts(ranks []*Rank) []string {
	var hosts []string
	for i, r := range ranks {
		if i == 0 || r.Host != ranks[i-1].Host {
			hosts = append(hosts, r.Host)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// Subject names ranks at the start of a sentence.
func Subject(ranks []*Rank) string {
	if len(ranks) == 0 {
		return "a rank"
	}
	first, hosts := ranks[0], phrase.FewOf(Hosts(ranks))
	switch {
	case first.Launch.Direct || first.Rank < 0:
		return fmt.Sprintf("%s (pid %d) on %s", path.Base(first.Program), first.PID, hosts)
	case len(ranks) == len(first.Launch.Ranks) && len(ranks) > 2:
		return fmt.Sprintf("all %d %ss", len(ranks), first.Launch.Noun)
	}
	return strings.Replace(Numbered(Numbers(ranks)), NounRank, first.Launch.Noun, 1) + " on " + hosts
}

// Numbered names ranks by their sorted numbers alone.
func Numbered(numbers []int) string {
	if len(numbers) == 1 {
		return fmt.Sprint("rank ", numbers[0])
	}
	return "ranks " + phrase.Ranges(numbers, 6)
}
