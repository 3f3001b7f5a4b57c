// Package kinds lists the kinds of verdict. The judge gives them, and the
// configuration and the command line choose jobs by them.
package kinds

// docs/verdicts.md says what each means.
const (
	Signal      = "signal"
	MPIAbort    = "mpi-abort"
	Exit        = "exit"
	OOM         = "oom"
	Timeout     = "timeout"
	Cancelled   = "cancelled"
	NodeFailure = "node-failure"
	Launch      = "launch"
	Unknown     = "unknown"
	None        = "none"
)

// Failures is every kind but None.
var Failures = []string{Signal, MPIAbort, Exit, OOM, Timeout, Cancelled, NodeFailure, Launch, Unknown}

// Preemption is what capture.ignore calls a job that Slurm cancelled to make room for another.
const Preemption = "preemption"
