package joblog

import (
	"strings"

	"github.com/jobcrash/jobcrash/internal/base/signals"
)

func init() { register(slurmFormats) }

// slurmstepd's lines have three different prefixes, so none is matched. The node
// in a notice only reports it, and so does the task in a label before one.
var slurmFormats = []format{
	{source: "slurm", kind: Cancelled, match: "{JOB|STEP} {step} ON {id} CANCELLED AT {time} {text}", traits: unlabelled | wraps,
		more: foldedReason, fix: slurmReason},
	{source: "slurm", kind: Cancelled, match: "{JOB|STEP} {step} ON {id} CANCELLED AT {time}$", traits: unlabelled,
		more: foldedReason, fix: slurmReason},
	{source: "slurm", kind: Cancelled, match: "{JOB|STEP} {step} CANCELLED AT {time} {text}", traits: unlabelled, fix: slurmReason},
	{source: "slurm", kind: Note, match: "*** REASON: {text} ***", traits: unlabelled},
	{source: "slurm", kind: Unkillable, match: "STEPD TERMINATED ON {host} AT {time} DUE TO JOB NOT ENDING", traits: unlabelled | victim | wraps},
	{source: "slurm", kind: Launch, match: "STEPD TERMINATED ON {host} AT {time} DUE TO JOB NOT RUNNING", traits: unlabelled | wraps},
	{source: "slurm", kind: Cleanup, match: "{JOB|STEP} {step} ON {id} FAILED (non-zero exit code", traits: unlabelled | victim},
	{source: "slurm", kind: NodeFailure, match: "error: Node failure on {hosts}", traits: unlabelled},

	{source: "slurm", kind: OutOfMemory, match: "Detected {#} oom{_kill event|-kill event}{*} in {StepId=|step }{step}", traits: unlabelled},
	{source: "slurm", kind: OutOfMemory, match: "error: Exceeded job memory limit$", traits: unlabelled},
	{source: "slurm", kind: OutOfMemory, match: "Exceeded {step|job} memory limit at some point", traits: unlabelled | doubtful},
	{source: "slurm", kind: Signal, match: "get_exit_code task {#} died by signal", signal: signals.KILL, traits: unlabelled | victim},
	{source: "slurm", kind: OutOfMemory, match: "{step} exceeded {virtual |}memory limit ({#} > {#}), being killed", traits: unlabelled},

	{source: "slurm", kind: Signal, match: "srun: error: {hosts}: {task|tasks} {tasks}: {text}", traits: secondHand, fix: taskEnd},

	{source: "slurm", kind: Launch, match: "error: execve(): {name}: {*}"},
	{source: "slurm", kind: Launch, match: "Task launch for {word} failed on node {host}: {*}", traits: unlabelled},
	{source: "slurm", kind: Launch, match: "Application launch failed: {*}", traits: unlabelled},
	{source: "slurm", kind: Launch, match: "Unable to create {step for job|job step}{*}", traits: unlabelled, fix: stepRefused},
	{source: "slurm", kind: Launch, match: "srun: error: {Unable to allocate resources|Invalid MPI type|invalid MPI type|cannot create mpi context}{*}", traits: unlabelled},
	{source: "slurm", kind: Launch, match: "srun: {fatal: |unrecognized option|invalid option|error: Invalid |error: Unable to confirm allocation}{*}", traits: unlabelled | uncaught},
	{source: "slurm", kind: Launch, match: "{sbatch|salloc}: {error: Batch job submission failed|error: Job submit/allocate failed|error: Unable to open file|unrecognized option}{*}",
		traits: unlabelled | uncaught},
	{source: "slurm", kind: Launch, match: "error: {Could not open stdout file|Could not open stderr file|IO setup failed|Unable to satisfy cpu bind request}{*}", traits: unlabelled},

	{source: "slurm", kind: Cleanup, match: "{srun|_step_signal}: Terminating {job step |StepId=}{step}", traits: unlabelled | victim},
	{source: "slurm", kind: Cleanup, match: "srun: Force Terminated {job step |StepId=}{step}", traits: unlabelled | victim},
	{source: "slurm", kind: Cleanup, match: "srun: {Job step aborted|forcing job termination}", traits: unlabelled | victim},

	// seff, which some sites run at the end of every job.
	{source: "slurm", kind: OutOfMemory, match: "^{Job |}State{_}: OUT_OF_MEMORY", traits: unlabelled},
	{source: "slurm", kind: Cleanup, match: "^{Job |}State{_}: FAILED", traits: unlabelled | victim},
	// The status as a script, an epilog or time reports it.
	{source: "script", kind: Cleanup, match: "^{Exit code|Exit Code|ExitCode|Exit status}{_}:{_}{code}", traits: unlabelled | victim | survivable, fix: needCode},
	{source: "script", kind: Cleanup, match: "^Command exited with non-zero status {code}", traits: unlabelled | victim | survivable},

	{source: "slurm", kind: Complaint, match: "^{srun|sbatch}: error: {*}", traits: unlabelled | fallback | survivable | unsure | doubtful, fix: otherRefusal},

	// CTest numbers its tests as srun labels its tasks.
	{source: "ctest", kind: Note, match: "^Test {command|timeout computed to be}: ", traits: proxied | unlabelled},
}

// foldedReason is the end of a notice that a mail program wrapped.
var foldedReason = []sequel{{match: "^{name}{ ***|, SEE SLURMCTLD}", last: true, fix: func(r *report) {
	if !strings.HasSuffix(r.Message, "***") && r.Name == strings.ToUpper(r.Name) {
		r.Message += " " + r.Name
	}
	r.Name = ""
}}}

func slurmReason(r *report) {
	reason := r.Message
	switch {
	case strings.Contains(reason, "LIMIT"):
		r.Kind = TimeLimit
	case strings.Contains(reason, "PREEMPTION"):
		r.Kind = Preempted
	case strings.Contains(reason, "REQUEUE"):
		r.Kind = Requeued
	case strings.Contains(reason, "TASK FAILURE"):
		r.Kind, r.Victim = Cleanup, true
	case strings.Contains(reason, "FAILURE"):
		r.Kind = NodeFailure
	default:
		_, name, _ := strings.Cut(reason, "SIGNAL ")
		// A step is also cancelled by MPI_Abort and by --kill-on-bad-exit.
		r.Signal, r.Victim = describedSignal(name), r.Step != ""
	}
	r.Message = strings.TrimRight(reason, "* ")
}

func taskEnd(r *report) {
	if status, ok := strings.CutPrefix(r.Message, "Exited with exit code "); ok {
		digits, _ := cutDigits(status)
		r.Kind, r.Code = Exit, number(digits)
		exitStatus(r)
	} else if strings.HasPrefix(r.Message, "Out Of Memory") {
		// srun names one task of the node, which need not be the one that was killed.
		r.Kind, r.Task, r.Tasks = OutOfMemory, -1, ""
	} else {
		r.Signal = describedSignal(r.Message)
		taskSignal(r)
	}
}

// taskSignal marks the signals with which launchers clean up.
func taskSignal(r *report) {
	needSignal(r)
	r.Victim = isCleanupSignal(r.Signal)
}

func isCleanupSignal(n int) bool {
	return n == signals.KILL || n == signals.TERM || n == signals.INT || n == signals.HUP || n == signals.PIPE
}

// intelSegfault is the status with which Intel Fortran's handler exits.
const intelSegfault = 174

// exitStatus reads the statuses that stand for a signal: 128+n from a wrapper
// shell, and Intel Fortran's.
func exitStatus(r *report) {
	switch n := r.Code - 128; {
	case r.Code == intelSegfault:
		r.Kind, r.Signal = Signal, signals.SEGV
	case signals.IsFault(n):
		r.Kind, r.Signal = Signal, n
	case n == signals.KILL || n == signals.TERM:
		r.Kind, r.Signal, r.Victim = Signal, n, true
	}
}

func needCode(r *report) {
	if r.Code <= 0 {
		r.Kind = ""
	}
}

// otherRefusal leaves out what srun says of a terminal, or after a step has ended.
func otherRefusal(r *report) {
	if contains(r.Message, "ioctl", "pseudo-terminal", "Timed out waiting", "eio_", "mpi/pmi", "step_launch_notify", "spank", "arning", "ARNING") {
		r.Kind = ""
	}
}

// stepRefused marks the steps that a script goes on asking for while its job ends.
func stepRefused(r *report) { r.Victim = strings.Contains(r.Message, "already completing") }
