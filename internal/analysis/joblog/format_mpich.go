package joblog

import (
	"cmp"
	"strings"
)

func init() { register(mpichFormats) }

// The MPICH family: MPICH, Intel MPI, Cray MPICH and MVAPICH.
var mpichFormats = []format{
	{source: "mpich", kind: Abort, match: "MPICH ERROR [Rank {rank}] [job id {*}] [{*}] [{host}]", traits: lead},
	{source: "mpich", kind: "", match: "Rank {rank} [{Mon|Tue|Wed|Thu|Fri|Sat|Sun} {*}] [{id}]", traits: lead},
	// The "node" is the rank in the world, and the "rank" is in the communicator.
	{source: "mpich", kind: Abort, match: "Abort({code}) on node {rank}", traits: lead, fix: bareAbort},
	{source: "mpich", kind: Abort, match: "Abort({code}){:| (rank}", traits: lead, fix: bareAbort},
	{source: "mpich", kind: Cleanup, match: "[cli_{rank}]: aborting job:", traits: lead | victim, fix: func(r *report) { r.Kind = Abort }},

	{source: "mpich", kind: Abort, match: "application called MPI_Abort({name}, {code}) - process {local}", traits: wraps, fix: worldRank},
	{source: "mpich", kind: MPIError, match: "Fatal error in {call}: {text}", more: errorStack, gap: 1, fix: mpichError},
	{source: "mpich", kind: MPIError, match: "Attempting to use an MPI routine {*}"},
	{source: "mpich", kind: Assertion, match: "[rank {rank}] Assertion failed in file {file} at line {line}: {text}"},
	{source: "mpich", kind: Assertion, match: "Assertion failed in file {file} at line {line}: {text}"},
	{source: "mpich", kind: Abort, match: "internal ABORT - process {rank}"},

	{source: "mvapich", kind: Signal, match: "[{host}:mpi_rank_{rank}][error_sighandler] Caught error: {*} (signal {signal})", fix: taskSignal},

	{source: "mpich", kind: Launch, match: "{PMI2_Job_GetId|PMI2_Init|PMI_Init|PMIx_Init|PMIX_Init} returned {#}"},
	{source: "mpich", kind: Singletons, match: "PMI server not found. Please set I_MPI_PMI_LIBRARY"},
}

// errorStack reads the calls under a fatal error, for the last one's reason. A
// rank named there is the peer. Another rank's "free(): double free" has no line number.
var errorStack = []sequel{
	{match: "^{word}({#}):{_}{name}", fix: stackLine},
	{match: "^{word}({#}).{word}{_}{name}", fix: stackLine},
	{match: "^(unknown)(){word}{_}{name}", fix: stackLine},
}

func stackLine(r *report) { r.Lost = r.Lost || lostPeer(r.Name) }

func mpichError(r *report) {
	if !strings.Contains(r.Function, "MPI") && !strings.HasPrefix(r.Function, "internal_") {
		r.Kind = ""
		return
	}
	r.Message, _, _ = strings.Cut(r.Message, ", error stack")
	switch class := r.Message; {
	case strings.HasPrefix(class, "Invalid"), strings.HasPrefix(class, "Message truncated"):
		// In a collective, the stack of the rank at fault speaks of a failure too.
		r.Lost = false
	case class == "Other MPI error", class == "Unknown error class":
		r.Message = cmp.Or(r.Name, class)
		r.traits |= vague
	default:
		r.Lost = r.Lost || lostPeer(class)
	}
	r.Name = ""
}

// bareAbort is an Abort line whose text no other format knows.
func bareAbort(r *report) {
	if _, text, ok := strings.Cut(r.Message, ": "); ok && text != "" {
		r.Kind, r.Message, r.Lost = MPIError, text, lostPeer(text)
	}
}

// worldRank trusts a rank in a communicator only if that is the world.
func worldRank(r *report) {
	if r.Rank < 0 && r.Name == "MPI_COMM_WORLD" {
		r.Rank = r.local
	}
}
