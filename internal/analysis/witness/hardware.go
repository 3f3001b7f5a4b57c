package witness

import (
	"slices"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/backtrace"
	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/hpc/gpu"
)

// Hardware is an error of a node's memory, or of a GPU that the job had.
type Hardware struct {
	// Event has no Kind if only the code of a signal tells of the error.
	Event archive.KernelEvent
	// GPU has no BusID for an error in the node's memory.
	GPU launch.GPU
	gpu.Meaning
	// Struck lists the job's processes that it struck or, if it is not the hardware's, the one that it names.
	Struck []*Struck
	// Harmed means that the job is known to have suffered, or that only other nodes can tell.
	Harmed bool
}

// Struck is a process that a hardware error concerns.
type Struck struct {
	*archive.Process
	launch.Outcome
	launch.Motion
	// Rank is the process itself, or else the nearest that it descends from, or nil.
	Rank *launch.Rank
}

func (s *Struck) succeeded() bool { return s.How == launch.Exited && s.Code == 0 }

const (
	// maxKernelEvents is as many as a node keeps. A part that has more is forged.
	maxKernelEvents = 512
	// A message is dated as it is read, which may be a little after the process has learnt of the error.
	readingLag = 200 * time.Millisecond
	roughLag   = 5 * time.Second
	// aftershock is how soon a process that an error stopped comes to its end.
	aftershock = time.Minute
)

// lag returns how much earlier than its time an event may have happened.
func lag(e *archive.KernelEvent) time.Duration {
	if e.Rough {
		return roughLag
	}
	return readingLag
}

// hardwareJudge tells the errors that struck the job from those that only happened beside it.
type hardwareJudge struct {
	job   *launch.Job
	facts Facts
	ranks map[*launch.Node][]*launch.Rank
	// toldOfGPU means that the output has the words of a broken GPU.
	toldOfGPU bool
}

// hardwareFacts returns the hardware's faults that came before any failure of the job's, as NodeFault,
// and its GPUs' other errors, as GPUError. Both are in the order of time.
func hardwareFacts(job *launch.Job, facts Facts) (found Facts) {
	j := &hardwareJudge{job: job, facts: facts}
	for _, n := range job.Nodes {
		events := n.KernelEvents[:min(len(n.KernelEvents), maxKernelEvents)]
		if len(events) == 0 && (!n.TookSIGBUS || !slices.ContainsFunc(n.Processes(), func(p archive.Process) bool { return poisoned(&p) != nil })) {
			continue
		}
		all := j.processesOf(n)
		for _, h := range slices.Concat(memoryErrors(events, all), j.gpuErrors(n, events, all)) {
			found = append(found, j.describe(n, h))
		}
	}
	found = lists.Where(found, func(f *Fact) bool { return f.Type == NodeFault || f.Hardware.GPU.BusID != "" })
	slices.SortStableFunc(found, func(a, b *Fact) int { return a.Hardware.Event.Time.Compare(b.Hardware.Event.Time) })
	return found
}

func (j *hardwareJudge) processesOf(n *launch.Node) (all []*Struck) {
	if j.ranks == nil {
		j.ranks = map[*launch.Node][]*launch.Rank{}
		for _, l := range j.job.Launches {
			for _, r := range l.Ranks {
				j.ranks[r.Node] = append(j.ranks[r.Node], r)
			}
		}
		j.toldOfGPU = slices.ContainsFunc(j.facts, func(f *Fact) bool { return f.Witness != Kernel && gpu.TellsOfError(f.Said.Message) })
	}
	ranks := map[*archive.Process]*launch.Rank{}
	for _, r := range j.ranks[n] {
		ranks[r.Process()] = r
	}
	for i := range n.Processes() {
		s := &Struck{Process: &n.Processes()[i]}
		s.Outcome, s.Motion = n.OutcomeOf(s.Process)
		// What a script runs is a launch of its own, and so is the script.
		s.Rank = ranks[lists.Find(n.Lineage(s.Process), func(p *archive.Process) bool {
			return ranks[p] != nil && (p == s.Process || !ranks[p].Launch.Direct)
		})]
		if s.Time.IsZero() || s.How == launch.Running {
			s.Time = n.End
		}
		all = append(all, s)
	}
	return all
}

func (j *hardwareJudge) describe(n *launch.Node, h *Hardware) *Fact {
	f := &Fact{
		Witness: Kernel, Type: GPUError, Hardware: h, Hosts: []string{n.Host}, Stack: backtrace.None,
		Said: joblog.Event{Text: h.Event.Time.UTC().Format(time.RFC3339) + " " + h.Event.Text, Message: h.Event.Text},
	}
	// A script may expect a program to fail, and run it again.
	if expected := lists.Where(h.Struck, j.isBystander); len(expected) > 0 && h.Cause.IsHardware() {
		h.Struck = lists.Where(h.Struck, func(s *Struck) bool { return !slices.Contains(expected, s) })
		f.Bystander = len(h.Struck) == 0
	}
	for _, s := range h.Struck {
		if s.Rank != nil && (f.Launch == nil || f.Launch.Direct && !s.Rank.Launch.Direct) {
			f.Launch = s.Rank.Launch
		}
	}
	if f.Launch != nil {
		f.Origins = lists.Where(f.Launch.Ranks, func(r *launch.Rank) bool {
			return slices.ContainsFunc(h.Struck, func(s *Struck) bool { return s.Rank == r })
		})
		f.Ranks = launch.Numbers(f.Origins)
	}
	if h.Cause.IsHardware() && !f.Bystander && (len(h.Struck) > 0 || h.Harmed) && !j.failedBefore(f) {
		f.Type = NodeFault
	}
	if same := lists.Find(j.facts, func(o *Fact) bool { return o.Launch == f.Launch && o.Waits != nil }); same != nil {
		f.Waits = same.Waits
	}
	if ending := lists.Find(j.facts, (*Fact).EndsJob); ending != nil {
		f.Evidence = ending.Evidence
	}
	return f
}

func (j *hardwareJudge) isBystander(s *Struck) bool {
	return slices.ContainsFunc(j.facts, func(f *Fact) bool { return f.Bystander && !f.First && slices.Contains(f.Origins, s.Rank) })
}

// failedBefore reports whether the job had failed, or was stuck for good, before the error.
func (j *hardwareJudge) failedBefore(fault *Fact) bool {
	e := &fault.Hardware.Event
	before := func(t time.Time, host string) bool {
		margin := lag(e)
		if host != fault.Hosts[0] {
			margin += clockSkew
		}
		return !t.IsZero() && t.Add(margin).Before(e.Time)
	}
	return slices.ContainsFunc(j.facts, func(f *Fact) bool {
		if f.Waits != nil && f.Waits.Deadlock && !slices.ContainsFunc(f.Waits.Cause, func(r *launch.Rank) bool { return !before(r.StillSince(), r.Host) }) {
			return true
		}
		isFailure := f.First || f.EndedScript || f.FailedStep || f.Said.Kind != "" || f.Launch == fault.Launch
		return f.Witness == Stacks && f.Type <= NoStart && isFailure && !f.Bystander &&
			slices.ContainsFunc(f.Origins, func(r *launch.Rank) bool { return before(r.Time, r.Host) })
	})
}
