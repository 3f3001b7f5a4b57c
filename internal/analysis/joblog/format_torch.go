package joblog

import "github.com/jobcrash/jobcrash/internal/base/signals"

func init() { register(torchFormats) }

// The launchers of PyTorch's workers.
var torchFormats = []format{
	// Each node prints a "root cause" of its own.
	{source: "torchrun", kind: Exit, match: "Root Cause (first observed failure):", traits: secondHand | proxied, gap: 3, fix: workerExit,
		more: []sequel{
			{match: "^time{_}: {time}"},
			{match: "^host{_}: {host}"},
			{match: "^rank{_}: {rank}"},
			{match: "^exitcode{_}: {code}{_}(pid: {pid})", last: true},
		}},
	// The rank in this line is the node's own.
	{source: "torchrun", kind: Exit, match: "failed (exitcode: {code}) local_rank: {#} (pid: {pid})", traits: secondHand | proxied | vague, fix: workerExit},
	{source: "deepspeed", kind: Exit, match: "] exits with return code = {code}", traits: secondHand | proxied, fix: workerExit},
}

// workerExit reads a status of Python's subprocess module, which is negative for a signal.
func workerExit(r *report) {
	if r.Code < 0 {
		r.Kind, r.Signal, r.Code = Signal, signalNumber(-r.Code), 0
		r.Victim = r.Signal != signals.KILL && isCleanupSignal(r.Signal)
	}
}
