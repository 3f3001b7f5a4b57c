package joblog

import "github.com/jobcrash/jobcrash/internal/base/signals"

func init() { register(hydraFormats) }

// The launchers of the MPICH family.
var hydraFormats = []format{
	{source: "hydra", kind: Cleanup, match: "BAD TERMINATION OF ONE OF YOUR", traits: secondHand | proxied, gap: 3, fix: hydraBanner,
		more: []sequel{
			{match: "RANK {rank} PID {pid} RUNNING AT {host}", fix: func(r *report) { r.Source = "intelmpi" }},
			{match: "PID {pid} RUNNING AT {id}@{host}"},
			{match: "PID {pid} RUNNING AT {host}"},
			{match: "EXIT CODE: {code}", last: true, fix: waitStatus},
			{match: "KILLED BY SIGNAL: {signal}", last: true, fix: func(r *report) { r.Kind = Signal }},
			{match: "EXIT STATUS: {code}", last: true, fix: func(r *report) { r.Kind = Exit; exitStatus(r) }},
		}},

	// This is the bitwise OR of all statuses: 6 and 9 give 15, which nobody received.
	{source: "hydra", kind: Cleanup, match: "APPLICATION TERMINATED WITH THE EXIT STRING: {*} (signal {signal})", traits: secondHand | proxied | victim | wraps,
		fix: hydraTrailer},

	{source: "hydra", kind: Launch, match: "execvp error on file {name} ({*})", traits: unlabelled | proxied},
	{source: "hydra", kind: Launch, match: "{Unable to run bstrap_proxy|unable to get host address for|error setting up the bootstrap proxies}{*}", traits: unlabelled | proxied},

	// These come from the nodes that survived.
	{source: "hydra", kind: Cleanup, match: "[proxy:{word}{@| at }{id}] {*}{failed|error}", traits: unlabelled | proxied | victim},
	{source: "hydra", kind: Cleanup, match: "[mpiexec{@| at }{id}] {*}{failed|error|aborting|Sending Ctrl-C}", traits: unlabelled | proxied | victim},

	// HPE's PALS.
	{source: "pals", kind: Signal, match: "{host}: rank {rank} died from signal {signal}", traits: secondHand | proxied, fix: taskSignal},
	{source: "pals", kind: Exit, match: "{host}: rank {rank} exited with code {code}", traits: secondHand | proxied, fix: exitStatus},

	// MPD says "caused" of the victims too.
	{source: "mpd", kind: Signal, match: "exit status of rank {rank}: killed by signal {signal}", traits: secondHand | proxied, fix: taskSignal},
	{source: "mpd", kind: Exit, match: "exit status of rank {rank}: return code {code}", traits: secondHand | proxied, fix: exitStatus},
	{source: "mpd", kind: Cleanup, match: "caused collective abort of all ranks", traits: secondHand | proxied | victim},

	{source: "mvapich", kind: Signal, match: "[{host}:mpispawn_{#}][child_handler] MPI process (rank: {rank}, pid: {pid}) terminated with signal {signal}",
		traits: secondHand | proxied, fix: taskSignal},
	{source: "mvapich", kind: Exit, match: "[{host}:mpispawn_{#}][child_handler] MPI process (rank: {rank}, pid: {pid}) exited with status {code}",
		traits: secondHand | proxied, fix: exitStatus},
}

// waitStatus reads EXIT CODE, which is a raw wait status: 11 is SIGSEGV and 139 is
// SIGSEGV with a core. Older releases also print it for an ordinary exit.
func waitStatus(r *report) {
	switch r.Kind = Exit; {
	case r.Code > 255 && r.Code&0xff == 0:
		r.Code >>= 8
		exitStatus(r)
	case r.Code == signals.KILL || r.Code == signals.TERM:
		r.Kind, r.Signal = Signal, r.Code
	case signals.IsFault(r.Code):
		r.Kind, r.Signal = Signal, r.Code
		r.traits |= doubtful
	default:
		exitStatus(r)
	}
}

// hydraTrailer believes the one fault that a victim's 9 leaves as it is, and those
// that no 9 went into.
func hydraTrailer(r *report) {
	if r.Signal == signals.SEGV || r.Signal == signals.ABRT || r.Signal == signals.BUS || r.Signal == signals.FPE || r.Signal == signals.ILL {
		r.traits |= doubtful
	}
}

// hydraBanner marks victims: a banner names the first process in a proxy's list
// that has a bad status, not the first to die.
func hydraBanner(r *report) { r.Victim = r.Kind == Cleanup || isCleanupSignal(r.Signal) }
