package triage

import (
	"fmt"
	"slices"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/base/signals"
	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
)

// The kinds of Verdict.
const (
	KindSignal      = "signal"
	KindMPIAbort    = "mpi-abort"
	KindExit        = "exit"
	KindOOM         = "oom"
	KindTimeout     = "timeout"
	KindCancelled   = "cancelled"
	KindNodeFailure = "node-failure"
	KindLaunch      = "launch"
	KindNone        = "none"
	KindUnknown     = "unknown"
)

// Kinds lists them.
var Kinds = []string{
	KindSignal, KindMPIAbort, KindExit, KindOOM, KindTimeout, KindCancelled, KindNodeFailure, KindLaunch, KindNone, KindUnknown,
}

// Verdict is the cause of the job's end.
type Verdict struct {
	Kind      string   `json:"kind"`
	Signal    string   `json:"signal"`
	Ranks     []int    `json:"ranks"`
	Hosts     []string `json:"hosts"`
	Summary   string   `json:"summary"`
	Signature string   `json:"signature"`
	Phase     string   `json:"phase"`
	// Message is what the program said: an assertion, a heap check, an exception.
	Message string `json:"message"`
	// Absent lists the ranks of the launch of which no node saw a process.
	Absent []int `json:"absent_ranks"`
	// Provisional means that a part is late. The verdict then names only origins
	// that the part cannot overturn.
	Provisional bool `json:"provisional"`

	// Launch is the one that failed or was running, if any, and Origins those
	// of its ranks that the verdict names.
	Launch  *Launch `json:"-"`
	Origins []*Rank `json:"-"`
	// Hang means that the ranks had not failed when they were ended or looked at.
	Hang bool `json:"-"`
	// Ending is Slurm's reason, as capture.ignore names it, if that is the verdict.
	Ending string `json:"-"`
}

// inquiry is what a verdict is drawn from.
type inquiry struct {
	*census
	nodes  []*Node
	log    *joblog.Log
	notice notice
}

func inquire(parts []*archive.Part, more ...archive.Text) *inquiry {
	q := &inquiry{log: readLog(parts, more)}
	for _, p := range parts {
		q.nodes = append(q.nodes, NewNode(p))
	}
	q.census = takeCensus(q.nodes)
	q.addTracebacks(q.log)
	q.notice = findNotice(q.nodes, q.log)
	return q
}

// judge tries each source of a verdict, the surest first.
func (q *inquiry) judge() Verdict {
	for _, try := range []func() *Verdict{
		q.wrongLauncher, q.failedMPI, q.outOfMemory, q.slurmEndedMPI, q.crashedProcess, q.slurmEnded, q.fromLog, q.killedMPI, q.failedCommand,
	} {
		if v := try(); v != nil {
			return *v
		}
	}
	v := Verdict{Kind: KindUnknown, Summary: "the evidence does not show what ended the job"}
	return *v.blame(nil, nil, "")
}

// blame completes a verdict. detail is what else tells this bug from another.
func (v *Verdict) blame(l *Launch, origins []*Rank, detail string) *Verdict {
	v.Launch, v.Origins, v.Ranks = l, origins, Numbers(origins)
	v.Absent = l.absent()
	if v.Hosts == nil {
		v.Hosts = Hosts(origins)
	}
	stack := noStack
	if len(origins) > 0 {
		stack, v.Phase = origins[0].fate.stack, phaseOf(origins[0])
	} else if l != nil && v.Hang {
		if waits := l.Waits(); len(waits) > 0 && waits[0].Call != "" {
			stack = waits[0].Ranks[0].fate.stack
		}
	}
	v.Signature = signature(v, stack, detail)
	return v
}

// failedMPI takes the first launch that failed: later ones may have lacked its results.
func (q *inquiry) failedMPI() *Verdict {
	for _, l := range q.launches {
		// A tool that merely links MPI may exit as it likes.
		if l.MPI && (!l.Direct || l.Ranks[0].fate.way > exited) {
			if c := findCause(l, q.log, q.notice.time); c != nil {
				return q.explain(c)
			}
		}
	}
	return nil
}

func (q *inquiry) crashedProcess() *Verdict {
	for _, l := range q.launches {
		if c := findCause(l, q.log, q.notice.time); c != nil && c.way >= faulted {
			return q.explain(c)
		}
	}
	for _, l := range q.launchers {
		if l.fate.way == faulted {
			v := &Verdict{Kind: KindSignal, Signal: signals.Name(l.fate.signal.Number), Hosts: []string{l.Host}}
			v.Summary = fmt.Sprintf("the %s %s on %s died of %s%s", l.Role, l.Path, l.Host, v.Signal, location(l.fate.stack, ", "))
			return v.blame(nil, nil, l.Path)
		}
	}
	return nil
}

// outOfMemory goes by the cgroup's counter, for a kill that the recorder did not see.
func (q *inquiry) outOfMemory() *Verdict {
	if slices.ContainsFunc(q.launches, func(l *Launch) bool {
		return slices.ContainsFunc(l.Ranks, func(r *Rank) bool { return r.fate.way == outOfMemory })
	}) {
		return q.crashedProcess()
	}
	for _, n := range q.nodes {
		for _, s := range n.Steps {
			if s.OOMKills > 0 {
				v := &Verdict{Kind: KindOOM, Hosts: []string{n.Host}}
				v.Summary = fmt.Sprintf("step %s ran out of memory on %s%s", s.ID, n.Host, memoryLimit(n, s.ID))
				return v.blame(q.last(func(l *Launch) bool { return l.Ranks[0].Step == s.ID }), nil, "")
			}
		}
	}
	return nil
}

func memoryLimit(n *Node, step string) string {
	for _, s := range n.Steps {
		if s.ID == step && s.MemoryLimit > 0 {
			return fmt.Sprintf("; the limit on that node was %s", config.Size(s.MemoryLimit))
		}
	}
	return ""
}

// last returns the latest launch that matches, or nil.
func (q *inquiry) last(match func(*Launch) bool) *Launch {
	for _, l := range slices.Backward(q.launches) {
		if match(l) {
			return l
		}
	}
	return nil
}

// cut reports whether some rank did not get to finish.
func (l *Launch) cut() bool {
	return slices.ContainsFunc(l.Ranks, func(r *Rank) bool { return r.fate.way != exited && r.fate.way != unseen })
}

func (q *inquiry) slurmEndedMPI() *Verdict {
	if q.last(func(l *Launch) bool { return l.MPI && l.cut() }) == nil {
		return nil
	}
	return q.slurmEnded()
}

func (q *inquiry) slurmEnded() *Verdict {
	if q.notice.kind == "" {
		return nil
	}
	v := &Verdict{Kind: q.notice.kind, Summary: q.notice.summary, Hosts: q.notice.hosts, Ending: q.notice.ending}
	var l *Launch
	for _, match := range []func(*Launch) bool{
		func(l *Launch) bool { return l.MPI },
		func(l *Launch) bool { return !l.Direct },
		func(l *Launch) bool { return !mpi.IsWrapper(l.Ranks[0].Program) },
		func(l *Launch) bool { return l.Ranks[0].fate.way == running },
	} {
		if l == nil {
			l = q.last(func(l *Launch) bool { return l.cut() && match(l) })
		}
	}
	if l == nil || v.Kind == KindNodeFailure {
		return v.blame(l, nil, "")
	}
	if v.Kind == KindNone {
		return stillRunning(v, l)
	}
	return hang(v, l)
}

// fromLog is for what leaves no stack: a launch that failed, or a node without a recorder.
func (q *inquiry) fromLog() *Verdict {
	said := q.log.Verdict()
	// Slurm's notices were read before, with a check of whose they are.
	if !slices.Contains([]string{KindSignal, KindMPIAbort, KindOOM, KindLaunch, KindExit}, said.Kind) ||
		said.Kind == KindExit && q.failedCommand() != nil {
		return nil
	}
	v := &Verdict{Kind: said.Kind, Signal: said.Signal, Summary: said.Summary}
	l := q.last(func(l *Launch) bool { return !l.Direct })
	var origins []*Rank
	if l != nil {
		origins = where(l.Ranks, func(r *Rank) bool { return slices.Contains(said.Ranks, r.Rank) })
	}
	v.blame(l, origins, said.Signature)
	if v.Ranks = said.Ranks; len(said.Hosts) > 0 {
		v.Hosts = said.Hosts
	}
	return v
}

func (q *inquiry) killedMPI() *Verdict {
	l := q.last(func(l *Launch) bool { return l.MPI && !l.Direct && l.cut() })
	if l == nil {
		return nil
	}
	// A step's notice also follows the failure of a task, so all must be accounted for.
	first := l.Ranks[0]
	whole := first.Process.Rank != nil && first.Process.Rank.Size == len(l.Ranks) &&
		!slices.ContainsFunc(l.Ranks, func(r *Rank) bool { return len(r.Frames) == 0 || r.fate.way != killed })
	if whole && slices.ContainsFunc(q.log.Events, func(e joblog.Event) bool { return e.Kind == joblog.Cancelled && e.Step == first.Step }) {
		return hang(&Verdict{Kind: KindCancelled, Summary: "step " + first.Step + " was cancelled"}, l)
	}
	v := &Verdict{Kind: KindUnknown, Summary: "no rank that was seen had failed by itself, but they were killed", Hang: true}
	v.Summary += describeWaits(l.Waits(), nil)
	return v.blame(l, nil, "")
}

// failedCommand explains the script's status by the last command that had the same.
func (q *inquiry) failedCommand() *Verdict {
	status := q.scriptStatus()
	if status == 0 {
		return nil
	}
	for _, l := range slices.Backward(q.launches) {
		ranks := where(l.Ranks, func(r *Rank) bool {
			f := r.fate
			return (!l.Direct || !mpi.IsWrapper(r.Program)) &&
				(f.way == exited && f.code != 0 && f.code == status.Code() || f.way == killed && 128+f.signal.Number == status.Code() ||
					f.way == killed && f.signal.Number == status.Signal() && r.Step == archive.CommandStep)
		})
		if ranks != nil {
			return q.explain(&cause{l, ranks[0].fate.way, ranks})
		}
	}
	script := "the script"
	if steps := q.nodes[0].Steps; len(steps) > 0 && steps[0].ID == archive.CommandStep {
		script = "the command"
	}
	v := &Verdict{Kind: KindExit, Summary: fmt.Sprintf("%s exited with status %d", script, status.Code())}
	if status == slurm.OutOfMemoryStatus {
		v.Kind, v.Summary = KindOOM, "the job ran out of memory"
	} else if status.Signal() != 0 {
		v.Kind, v.Signal = KindSignal, signals.Name(status.Signal())
		v.Summary = script + " was killed by " + v.Signal
	}
	return v.blame(nil, nil, fmt.Sprintf("%c", 'A'+status.Code()))
}

func (q *inquiry) scriptStatus() archive.Status {
	for _, n := range q.nodes {
		if slurm.IsScriptStatus(uint32(n.Job.Status)) {
			return n.Job.Status
		}
	}
	if exit := scriptExit(q.nodes); exit != nil {
		return exit.Status
	}
	return 0
}

// NodeVerdict returns the verdict from what one node saw, with output that the
// part does not hold, and whether that alone shows that the job failed.
func NodeVerdict(p *archive.Part, output ...archive.Text) (v Verdict, failed bool) {
	q := inquire([]*archive.Part{p}, output...)
	for _, try := range []func() *Verdict{q.wrongLauncher, q.failedMPI, q.outOfMemory, q.slurmEndedMPI, q.crashedProcess, q.slurmEnded} {
		if v := try(); v != nil {
			return *v, true
		}
	}
	failed = q.killedMPI() != nil
	return q.judge(), failed
}
