package joblog

import "strings"

func init() { register(openMPIFormats) }

var openMPIFormats = []format{
	// The number after "Signal code" is not a signal.
	{source: "openmpi", kind: Signal, match: "[{host}:{pid}] Signal: {text} ({signal})", traits: perProcess, gap: 2, fix: taskSignal,
		more: []sequel{
			{match: "] [{_}{#}] {file}({fn}+0x", frame: true, fix: moduleFrame},
			{match: "] [{_}{#}] "},
			{match: "Failing at address: {address}"},
			{match: "End of error message", last: true},
		}},
	// mpirun names the first process to die, so here even SIGKILL is no victim's.
	{source: "openmpi", kind: Signal, match: "noticed that process rank {rank} with PID {pid} on node {host} exited on signal {signal}",
		traits: secondHand | proxied | wraps},
	{source: "openmpi", kind: Exit, match: "detected that one or more processes exited with non-zero", traits: secondHand | proxied, gap: 4, fix: exitStatus,
		more: []sequel{
			{match: "Process name: [{*},{rank}]$"},
			{match: "Exit code:{_}{code}", last: true},
		}},
	{source: "openmpi", kind: Abort, match: `has exited due to process rank {rank} with PID {pid} on node {host} calling "abort"`,
		traits: secondHand | proxied | wraps},
	{source: "openmpi", kind: NoFinalize, match: "has exited due to process rank {rank} with PID {pid} on node {host} exiting",
		traits: secondHand | proxied | wraps},

	{source: "openmpi", kind: Abort, match: "MPI_ABORT was invoked on rank {local} in communicator {name}", traits: wraps, gap: 1, fix: worldRank,
		more: []sequel{
			{match: "Proc: [{*},{rank}]$"},
			{match: "{with errorcode|Errorcode:} {code}", last: true},
		}},
	{source: "openmpi", kind: MPIError, match: "An error occurred in {call}", gap: 2, fix: openMPIError,
		more: []sequel{
			{match: "reported by process [{#},{rank}]"},
			{match: "on a NULL communicator"},
			{match: "MPI_ERRORS_ARE_FATAL", last: true},
			{match: "MPI_ERR_{text}"},
		}},
	{source: "openmpi", kind: MPIError, match: "The {call}() function was called {before MPI_INIT|after MPI_FINALIZE}"},
	{source: "openmpi", kind: MPIError, match: "{mca_btl_tcp_frag_recv: readv|mca_btl_tcp_frag_send: writev|An MPI communication peer process has unexpectedly}{*}",
		traits: doubtful, fix: lost},

	{source: "openmpi", kind: Launch, match: "The application appears to have been direct launched using {*}"},
	{source: "openmpi", kind: Launch, match: "OPAL ERROR: {Not initialized|Unreachable|Error} in file {word} at line {#}", fix: pmixOnly},
	{source: "openmpi", kind: Launch, match: "{There are not enough slots available|All nodes which are allocated for this job are already filled}{*}", traits: unlabelled | proxied},
	{source: "openmpi", kind: Launch, match: "was unable to {launch the specified application|find the specified executable|start the specified application|reliably start one or more daemons}",
		traits: unlabelled | proxied, gap: 8, fix: missingExecutable, more: []sequel{{match: "^Executable:{_}{name}", last: true}}},
	{source: "openmpi", kind: Launch, match: "{An ORTE|A PRTE} daemon has unexpectedly failed after launch", traits: unlabelled | proxied},
	{source: "openmpi", kind: Launch, match: "has detected an attempt to run as root", traits: unlabelled | proxied, fix: wholeLine},

	// The first line alone is a warning, which runs under Hydra print too.
	{source: "openmpi", kind: Singletons, match: "No PMIx server was reachable, but a PMI1/2 was detected", traits: doubtful},
	{source: "openmpi", kind: Singletons, match: "{code} singletons will be started", traits: unlabelled},

	// "Terminated normally" is printed for crashes too.
	{source: "openmpi", kind: Cleanup, match: "terminated normally, but {#} process", traits: unlabelled | proxied | victim},
	{source: "openmpi", kind: Cleanup, match: "{ORTE|PRTE} has lost communication with a remote daemon", traits: unlabelled | proxied, fix: lost},
	{source: "openmpi", kind: Note, match: "{code} more process{ has|es have} sent help message {text}", traits: unlabelled | proxied},
}

func openMPIError(r *report) {
	if !strings.HasPrefix(r.Function, "MPI_") {
		r.Kind = ""
		return
	}
	if _, text, ok := strings.Cut(r.Message, ": "); ok {
		if strings.HasPrefix(r.Message, "OTHER") || strings.HasPrefix(r.Message, "INTERN") {
			r.traits |= vague
		}
		r.Message, r.Lost = text, lostPeer(r.Message)
	} else {
		r.Message = ""
	}
}

func missingExecutable(r *report) {
	if r.Message = r.Text; r.Name != "" {
		launcher, _, _ := strings.Cut(r.Text, " ")
		r.Message = launcher + " could not find or execute " + r.Name
	}
}

// pmixOnly keeps the errors of the PMI client: OPAL reports others and carries on.
func pmixOnly(r *report) {
	if !strings.Contains(r.Message, "pmi") && !strings.Contains(r.Message, "ext") {
		r.Kind = ""
	}
}
