// Package joblog reads a job's output for what Slurm, launchers, MPI libraries
// and language runtimes say when it fails. It keeps a bounded number of those
// messages as events, and works out which of them tell of the first failure.
package joblog

import (
	"time"
)

// Kind is what an Event reports.
type Kind string

// The kinds of Event.
const (
	TimeLimit   Kind = "time-limit"
	Cancelled   Kind = "cancelled" // only the job's notice, whose Step is "", shows a scancel
	Preempted   Kind = "preempted"
	Requeued    Kind = "requeued"
	NodeFailure Kind = "node-failure"
	OutOfMemory Kind = "out-of-memory"
	Unkillable  Kind = "unkillable" // a process on Host outlived SIGKILL

	Signal     Kind = "signal"
	Exit       Kind = "exit"
	Abort      Kind = "abort" // MPI_Abort
	MPIError   Kind = "mpi-error"
	NoFinalize Kind = "no-finalize"

	Assertion       Kind = "assertion"
	HeapCheck       Kind = "heap-check"
	Exception       Kind = "exception"
	RuntimeError    Kind = "runtime-error"
	PythonTraceback Kind = "python-traceback" // with a Signal if faulthandler wrote it

	// Complaint is an error after which a job may well go on: a shell's, a module's, a full disk.
	Complaint Kind = "complaint"

	MissingLibrary Kind = "missing-library"
	Launch         Kind = "launch"
	Singletons     Kind = "singletons" // Code is their number, if printed

	// These two are also printed by runs that succeed.
	SharedMemoryFull Kind = "shm-full"
	MemoryLock       Kind = "memlock"

	Cleanup Kind = "cleanup" // a launcher tidying up after some failure
	Note    Kind = "note"    // no failure, but it changes how other lines are read
)

// Event is one message, of one line or several.
type Event struct {
	Kind   Kind   `json:"kind"`
	Source string `json:"source"` // who printed it: slurm, hydra, openmpi, glibc...

	// Rank is in MPI_COMM_WORLD. Task is Slurm's, from the message or srun's label,
	// and is the rank only if srun started the ranks itself. All are -1 if unknown.
	Rank  int    `json:"rank"`
	Task  int    `json:"task"`
	PID   int    `json:"pid"`
	Tasks string `json:"tasks,omitempty"` // "0-3,7", if srun names several
	Host  string `json:"host,omitempty"`  // short, or a host list; never a node that only relayed a notice
	Job   string `json:"job,omitempty"`
	Step  string `json:"step,omitempty"`

	Signal   int       `json:"signal,omitempty"`
	Code     int       `json:"code,omitempty"` // exit status or error code
	Address  string    `json:"address,omitempty"`
	Function string    `json:"function,omitempty"` // the MPI call, as MPI_Name
	Name     string    `json:"name,omitempty"`     // the exception's type, the library or the communicator
	Message  string    `json:"message"`            // the telling part of the text
	Cause    string    `json:"cause,omitempty"`    // an earlier error that this one followed from
	Later    string    `json:"later,omitempty"`    // the last error of another command after it
	Frames   []Frame   `json:"frames,omitempty"`   // innermost first; one for a mere location
	Time     time.Time `json:"time,omitzero"`      // as printed: its zone is unknown, and given as UTC

	Input int    `json:"input"` // which call of Scan read it, from 0
	Line  int    `json:"line"`  // its first line in that input, from 1
	Text  string `json:"text"`  // that line, without labels

	Victim    bool `json:"victim,omitempty"`     // a consequence, or a mere reporter
	Lost      bool `json:"lost,omitempty"`       // the process lost a peer, or gave up waiting for one
	LastWords bool `json:"last_words,omitempty"` // it is only quoted, as what was said last
	Unsure    bool `json:"-"`                    // the process most often goes on after it
	Count     int  `json:"count"`                // 1, and the like events after it that were not kept

	// Chorus is set in the first of the messages in which PyTorch's workers say the same of a collective.
	Chorus *Chorus `json:"-"`
}

// EndsJob reports whether e is a notice of Slurm's that it ends the job. A step is
// also cancelled when one of its tasks fails, and the notice says no more than that.
func (e *Event) EndsJob() bool {
	return e.Kind == NodeFailure || e.Kind == TimeLimit || e.Kind == Preempted || e.Kind == Requeued || e.Kind == Cancelled && e.Step == ""
}

// Frame is a place in a program.
type Frame struct {
	Function string `json:"function,omitempty"`
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`
}
