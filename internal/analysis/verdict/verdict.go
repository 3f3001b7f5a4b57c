// Package verdict is the judge: it chooses among the facts about a job the one that is
// its cause, and puts that into words. The same rules serve show, explain and a
// node's decision to archive a job.
package verdict

import (
	"cmp"
	"slices"
	"time"

	"github.com/jobcrash/jobcrash/internal/analysis/backtrace"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/analysis/waitgraph"
	"github.com/jobcrash/jobcrash/internal/analysis/witness"
	"github.com/jobcrash/jobcrash/internal/base/kinds"
	"github.com/jobcrash/jobcrash/internal/base/signals"
	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
)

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
	// Deadlock means that the ranks it names can never move.
	Deadlock bool `json:"deadlock"`
	// Running means that the job had not ended.
	Running bool `json:"running"`
	// Still is how long the ranks had not moved, or 0. Moving means that the job was slow, and not hung.
	Still        time.Duration `json:"-"`
	StillSeconds float64       `json:"still_seconds,omitempty"`
	Moving       bool          `json:"moving,omitempty"`

	// Rule names the rule that gave the verdict, and Fact is the one that it chose.
	Rule string        `json:"-"`
	Fact *witness.Fact `json:"-"`
	// Launch is the one that failed or was running, if any, and Origins those
	// of its ranks that the verdict names.
	Launch  *launch.Launch `json:"-"`
	Origins []*launch.Rank `json:"-"`
	// Hang means that the ranks had not failed when they were ended or looked at.
	Hang bool `json:"-"`
	// Waits is the wait graph, if it shows who waits for the ranks that the verdict is about.
	Waits *waitgraph.Graph `json:"-"`

	sequel *witness.Fact // a later failure that the summary tells of too
	stuck  bool          // by the waits, though the summary tells of their cause
}

// Judge returns the verdict of the first rule that finds its fact.
func Judge(facts witness.Facts) Verdict {
	for _, r := range rules() {
		if f := r.find(facts); f != nil {
			v := r.conclude(f, slices.ContainsFunc(facts, is(witness.Running)))
			later, words := sequel(f, facts)
			v.sequel, v.Summary = later, v.Summary+words
			return v
		}
	}
	v := Verdict{Kind: kinds.None, Summary: "the output shows no failure", Fact: &witness.Fact{Type: witness.Message, Stack: backtrace.None}}
	return v.complete(nil, nil, backtrace.None)
}

// Archives reports whether the facts that one node has show by themselves that the job failed.
func Archives(facts witness.Facts) bool {
	return slices.ContainsFunc(rules(), func(r rule) bool { return r.archives && r.find(facts) != nil })
}

func (r rule) conclude(f *witness.Fact, running bool) Verdict {
	v := Verdict{Kind: cmp.Or(r.kind, meanings[f.Type].kind), Ranks: f.Ranks, Hosts: f.Hosts, Message: message(f), Rule: r.name, Fact: f, Running: running}
	if v.Kind == kinds.Signal && f.Signal != 0 {
		v.Signal = signals.Name(f.Signal)
	}
	if v.Summary = sentence(f); r.say != nil {
		v.Summary = r.say(f)
	}
	if r.waits && f.Launch != nil {
		return v.addWaits(f)
	}
	if g := f.Waits; g != nil && g.Shape == waitgraph.Ended && f.First && (running || keptWaiting(g)) {
		v.Waits = g
		v.setStill(g.Still())
	} else if f.Type == witness.NodeFault && running && (strands(f) || deadlocked(f)) {
		v.stuck = true
	}
	return v.complete(f.Launch, f.Origins, f.Stack)
}

// complete adds what follows from the launch, the origins and the place.
func (v Verdict) complete(l *launch.Launch, origins []*launch.Rank, place *backtrace.Stack) Verdict {
	v.Launch, v.Origins, v.Absent = l, origins, l.Absent()
	v.Ranks, v.Hosts = append([]int{}, v.Ranks...), append([]string{}, v.Hosts...)
	if len(origins) > 0 {
		v.Phase = cmp.Or(v.Phase, phaseOf(origins[0]))
	}
	v.Signature = signature(&v, place)
	return v
}

// Ending returns why the job was ended from outside, as capture.ignore names it, if that is the verdict.
func (v Verdict) Ending() string {
	switch {
	case v.Fact.Type == witness.Preempted:
		return kinds.Preemption
	case v.Fact.EndsJob() && v.Kind != kinds.None && v.Kind != kinds.Unknown:
		return v.Kind
	}
	return ""
}

// Stuck reports whether the job cannot go on: it is deadlocked, or living ranks that have not moved wait for one that has ended.
func (v Verdict) Stuck() bool { return v.Deadlock || v.stuck || v.Waits != nil && v.Waits.Stranded }

// Outcome says what became of the job, between its name and the summary.
func (v Verdict) Outcome() string {
	switch {
	case v.Deadlock:
		return v.tense().are(1) + " deadlocked"
	case v.Kind == kinds.None && v.Stuck():
		return "is stuck"
	case v.Kind == kinds.None:
		return "has not ended"
	case v.Running && v.Stuck():
		return "is still running, but stuck"
	case v.Running:
		return "is still running after a failure"
	}
	return "failed"
}

// Undecided reports whether it is for a late part to tell which rank failed first.
func (v Verdict) Undecided() bool { return v.Provisional && len(v.Origins) == 0 }

// The phases of an MPI program.
const (
	PhaseInit     = "init"
	PhaseRunning  = "running"
	PhaseFinalize = "finalize"
)

func phaseOf(r *launch.Rank) string {
	switch {
	case !r.Launch.MPI || len(r.Stack.Frames) == 0:
		return ""
	case r.Stack.Call == mpi.Init:
		return PhaseInit
	case r.Stack.Call == mpi.Finalize:
		return PhaseFinalize
	}
	return PhaseRunning
}
