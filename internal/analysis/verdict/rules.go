package verdict

import (
	"slices"
	"sync"

	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/analysis/witness"
	"github.com/jobcrash/jobcrash/internal/base/lists"
)

// A rule says which fact is the cause.
type rule struct {
	name string
	// is picks the fact: the first that passes, with latest the last, and with soonest the
	// one whose process ended first. The rule applies
	// only if some fact passes given and none passes unless, where those are set.
	is, given, unless test
	latest, soonest   bool

	// kind and say replace the kind and the sentence that go with the fact's type.
	kind string
	say  func(*witness.Fact) string
	// waits adds where the ranks were that had not failed.
	waits bool
	// archives means that a node which has this fact archives the job, whatever its status.
	archives bool
}

// rules is in order of precedence: the hardware, then what the stacks show, then what only the output
// says, then bare statuses. Of several launches, the first that failed is the
// cause, since later ones may have lacked its results.
var rules = sync.OnceValue(func() []rule {
	return []rule{
		// Any crash, error, hang or time limit may follow from broken hardware, on any node.
		{name: "node-fault", is: all(is(witness.NodeFault), harmed), say: describeNodeFault, archives: true},
		// A program that does not check its GPU's errors succeeds, and what reads its results then fails.
		{name: "unnoticed-node-fault", is: is(witness.NodeFault), unless: is(witness.Running), say: describeNodeFault},
		// Whatever ranks do without their peers follows from this, and often they exit with 0.
		{name: "wrong-launcher", is: all(seen, is(witness.WrongLauncher)), unless: failedInItsOwnRight, archives: true},
		// PyTorch's workers that give up waiting raise an exception or abort, and are not the ones at fault.
		{name: "collective-not-finished", is: lagged, say: describeLag, archives: true},
		// The owner of a job that still runs must first hear of what keeps it from going on.
		{name: "deadlock-while-running", is: all(is(witness.Running), deadlocked), waits: true, archives: true},
		{name: "failure-that-strands", is: all(beganMPIFailure, strands), archives: true},
		{name: "mpi-failure", is: beganMPIFailure, archives: true},
		{name: "killed-for-memory", is: crashed, given: all(seen, is(witness.OutOfMemory)), archives: true},
		{name: "step-out-of-memory", is: all(from(witness.Slurm), is(witness.OutOfMemory), not(scriptFailed)), archives: true},
		// Where MPI ranks were waiting says more than the crash of some other process.
		{name: "ended-during-mpi", is: all(ending, ofMPI, either(not(is(witness.Running)), strands)), waits: true, archives: true},
		{name: "crash", is: crashed, archives: true},
		{name: "launcher-crash", is: all(seen, is(witness.Fault)), archives: true},
		// The other ranks of a launch may wait for ever for one that has failed.
		{name: "error-before-ending", is: all(seen, printed, unfinished, not(bystander)), given: ending, unless: is(witness.NodeFailure, witness.Running)},
		// What a script does after a step has failed says less than that failure.
		{name: "step-failed-while-running", is: all(seen, either(uncaught, failedStep), not(bystander)), given: is(witness.Running), say: describeCommand, archives: true},
		{name: "ended-while-running", is: all(ending, hasStacks), waits: true, archives: true},

		// A node that dies or runs out of memory makes its peers fail before Slurm
		// notices, so only a fault of the program's own comes ahead of those.
		{name: "printed-fault", is: all(printed, own)},
		{name: "printed-out-of-memory", is: all(from(witness.Output), is(witness.OutOfMemory))},
		{name: "node-failure", is: is(witness.NodeFailure), archives: true},
		{name: "printed-failure", is: all(printed, not(is(witness.Exit)), not(bystander))},
		{name: "exit-before-ending", is: all(printed, not(bystander), not(seen)), given: ending},
		{name: "ended", is: ending, waits: true, archives: true},
		{name: "killed-mpi", is: all(is(witness.Unfinished, witness.StepCancelled), ofMPI, launched, not(runsOn)), latest: true, waits: true, archives: true},

		// What a program did not catch comes before the script's status, which may be 0 or that of a command that lacked its results.
		{name: "uncaught-error", is: all(seen, uncaught, not(bystander)), soonest: true, archives: true},
		{name: "printed-error", is: all(printed, explained, not(bystander)), unless: all(seen, endedScript, explained)},
		{name: "failed-command", is: all(seen, endedScript, is(witness.Exit)), latest: true, say: describeCommand},
		// Tasks that were killed may be the victims of an exit that only the output shows.
		{name: "printed-status", is: all(printed, endedScript)},
		{name: "killed-command", is: all(seen, endedScript), latest: true, say: describeCommand},
		{name: "script-status", is: scriptFailed, say: describeScript},
		{name: "failed-step", is: all(failedStep, not(bystander)), say: describeCommand, archives: true},
		// Scripts go on after a command that fails, so their own status has come before such an exit.
		{name: "printed-exit", is: all(printed, not(bystander))},
		{name: "symptom", is: is(witness.Symptom)},
		{name: "no-cause", is: is(witness.Archived)},
	}
})

func (r rule) find(facts witness.Facts) *witness.Fact {
	if r.given != nil && lists.Find(facts, r.given) == nil || r.unless != nil && lists.Find(facts, r.unless) != nil {
		return nil
	}
	if r.soonest {
		facts = lists.Where(facts, r.is)
		slices.SortStableFunc(facts, func(a, b *witness.Fact) int { return a.Command.Process.Exit.Time.Compare(b.Command.Process.Exit.Time) })
	} else if r.latest {
		facts = slices.Clone(facts)
		slices.Reverse(facts)
	}
	return lists.Find(facts, r.is)
}

// A test is a question about one fact.
type test = func(*witness.Fact) bool

func is(types ...witness.Type) test {
	return func(f *witness.Fact) bool { return slices.Contains(types, f.Type) }
}

func from(w witness.Witness) test { return func(f *witness.Fact) bool { return f.Witness == w } }
func not(t test) test             { return func(f *witness.Fact) bool { return !t(f) } }

func all(tests ...test) test {
	return func(f *witness.Fact) bool { return !slices.ContainsFunc(tests, func(t test) bool { return !t(f) }) }
}

func either(a, b test) test { return func(f *witness.Fact) bool { return a(f) || b(f) } }

func deadlocked(f *witness.Fact) bool   { return f.Waits != nil && f.Waits.Deadlock }
func strands(f *witness.Fact) bool      { return f.Waits != nil && f.Waits.Stranded }
func seen(f *witness.Fact) bool         { return f.Witness == witness.Stacks }
func ending(f *witness.Fact) bool       { return f.EndsJob() }
func printed(f *witness.Fact) bool      { return f.Printed }
func own(f *witness.Fact) bool          { return f.Own }
func endedScript(f *witness.Fact) bool  { return f.EndedScript }
func bystander(f *witness.Fact) bool    { return f.Bystander }
func failedStep(f *witness.Fact) bool   { return f.FailedStep }
func hasCommand(f *witness.Fact) bool   { return f.Command != nil && f.Command.Process != nil }
func explained(f *witness.Fact) bool    { return message(f) != "" }
func scriptFailed(f *witness.Fact) bool { return f.EndedScript && f.Witness == witness.Slurm }
func ofMPI(f *witness.Fact) bool        { return f.Launch != nil && f.Launch.MPI }
func unfinished(f *witness.Fact) bool   { return f.Launch != nil && f.Launch.Unfinished() }
func runsOn(f *witness.Fact) bool       { return f.Launch != nil && f.Launch.IsRunning() }
func launched(f *witness.Fact) bool     { return f.Launch != nil && !f.Launch.Direct }

// uncaught reports whether a process exited with an error after a message that its runtime prints as it gives up.
func uncaught(f *witness.Fact) bool {
	return f.Type == witness.Exit && f.Command != nil && f.Said.Kind != "" && !f.Said.Lost && f.Said.Kind != joblog.Complaint
}

func hasStacks(f *witness.Fact) bool {
	return f.Launch != nil && slices.ContainsFunc(f.Launch.Ranks, func(r *launch.Rank) bool { return len(r.Stack.Frames) > 0 })
}

func crashed(f *witness.Fact) bool {
	return f.First && (f.Type == witness.Fault || f.Type == witness.OutOfMemory)
}

// beganMPIFailure leaves out the exit of a tool that merely links MPI.
func beganMPIFailure(f *witness.Fact) bool {
	return f.First && ofMPI(f) && (launched(f) || f.Launch.Ranks[0].How > launch.Exited)
}

// failedInItsOwnRight reports whether MPI ranks failed in a way that no wrong launcher explains.
func failedInItsOwnRight(f *witness.Fact) bool {
	broke := f.First || f.Type == witness.Unfinished || f.Type == witness.StepCancelled
	return broke && ofMPI(f) && launched(f) && (f.Mismatch == nil || crashed(f) && !f.Origins[0].Stack.InMPI())
}
