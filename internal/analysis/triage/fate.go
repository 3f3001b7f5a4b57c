package triage

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/signals"
	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
)

// way is how a process ended, judged by itself alone.
type way int

const (
	unseen      way = iota
	running         // when it was last looked at
	killed          // or told to end
	exited          // from its own code, with any status
	aborted         // by MPI_Abort
	failedInMPI     // the library gave up
	faulted
	outOfMemory
)

// fate is the end of a process.
type fate struct {
	way    way
	time   time.Time
	signal archive.Signal // the original fault, or what killed it
	code   int            // of exited
	thread int            // the one that matters
	stack  *Stack         // of that thread
	// unfinalized means that the library's own threads were still running.
	unfinalized bool
	// told means that a handler took the signal that asked it to end.
	told bool
}

// handlerTime is how soon after a handled fault a bad end is put down to it, when
// the stacks do not show whether the handler returned.
const handlerTime = 3 * time.Second

func (n *Node) fateOf(p *archive.Process) fate {
	f := fate{stack: noStack}
	if e := p.Exit; e != nil {
		f.way, f.time, f.code, f.signal.Number = exited, e.Time, e.Status.Code(), e.Status.Signal()
		if signals.IsFault(f.signal.Number) {
			f.way = faulted
		} else if f.signal.Number != 0 {
			f.way = killed
		}
	}
	if last := lastSnapshot(p); last != nil {
		f.thread, f.stack = last.Threads[0].ID, n.Stack(last.Threads[0])
		if !last.Time.IsZero() {
			f.time = last.Time
		}
		if last.Live {
			f.way = running
		}
		if !n.findFault(&f, p, last) {
			n.readThreads(&f, last)
		} else if f.signal.Number != signals.ABRT && f.stack.InMPI() && f.stack.aborts {
			f.way = failedInMPI // it was already on its way out
		}
	}
	// Whatever a process does once it has been told to end is a consequence.
	for _, s := range p.Snapshots {
		if s.Handled && s.Signal != nil && signals.TellsToEnd(s.Signal.Number) && !s.Time.After(f.time) && len(s.Threads) > 0 {
			f.way, f.time, f.signal, f.told = killed, s.Time, *s.Signal, true
			if main := n.threadStack(&s, p.PID); main != nil {
				f.thread, f.stack = p.PID, main
			} else if main = n.threadStack(lastSnapshot(p), p.PID); main != nil {
				f.thread, f.stack = p.PID, main
			}
			break
		}
	}
	n.preferPython(&f, p)
	if p.Exit != nil && p.Exit.OOM {
		f.way = outOfMemory
	}
	return f
}

// lastSnapshot returns the snapshot of a process's end, or nil. The recorder's
// is preferred to a core's for its clock.
func lastSnapshot(p *archive.Process) (last *archive.Snapshot) {
	for i := range p.Snapshots {
		if s := &p.Snapshots[i]; !s.Handled && len(s.Threads) > 0 && (last == nil || s.Source != archive.SourceCore) {
			last = s
		}
	}
	return last
}

func (n *Node) threadStack(s *archive.Snapshot, id int) *Stack {
	if s != nil {
		if i := slices.IndexFunc(s.Threads, func(t archive.Thread) bool { return t.ID == id }); i >= 0 {
			return n.Stack(s.Threads[i])
		}
	}
	return nil
}

// findFault follows handlers back from the end of a process to the fault that
// began it. A fault whose handler returned is not on that path.
func (n *Node) findFault(f *fate, p *archive.Process, last *archive.Snapshot) bool {
	first := last
	for i := range slices.Backward(p.Snapshots) {
		if s := &p.Snapshots[i]; s.Handled && isFault(s.Signal) && len(s.Threads) > 0 &&
			(n.ledTo(s, first, f) || first == last && f.way == killed && n.neverLeft(p, s, last)) {
			first = s
		}
	}
	signal := cmp.Or(first.Fault, first.Signal)
	if !isFault(signal) {
		return false
	}
	f.way, f.signal, f.stack = faulted, *signal, n.Stack(first.Threads[0]).from(first.FaultFrame)
	if f.thread = first.Threads[0].ID; !first.Time.IsZero() {
		f.time = first.Time
	}
	// A sample has no address, and after an overflow no callers. The core has both.
	for i := range p.Snapshots {
		s := &p.Snapshots[i]
		if s.Handled || len(s.Threads) == 0 || s.Threads[0].ID != first.Threads[0].ID {
			continue
		}
		if known := cmp.Or(s.Fault, s.Signal); known != nil && known.Number == f.signal.Number && known.Address != nil {
			f.signal = *known
			// Only a core gives the build id of a file that is gone.
			if other := n.Stack(s.Threads[0]).from(s.FaultFrame); !f.stack.startsIdentified() && other.startsIdentified() {
				f.stack = other
			}
		}
		if other := n.Stack(s.Threads[0]); f.stack.Truncated && len(f.stack.Frames) > 0 {
			if at := other.find(f.stack.Frames[0]); at >= 0 && len(other.Frames)-at > len(f.stack.Frames) {
				f.stack = other.from(at)
			}
		}
	}
	return true
}

func isFault(s *archive.Signal) bool { return s != nil && signals.IsFault(s.Number) }

// ledTo reports whether the handler of a fault was what brought about the next snapshot.
func (n *Node) ledTo(fault, next *archive.Snapshot, end *fate) bool {
	thread := fault.Threads[0]
	const raisedByKernel = 0x80 // the handler's frame did not fit on the stack
	if again := next.Signal; again != nil && next.Threads[0].ID == thread.ID && again.Number == fault.Signal.Number &&
		(again.Code <= 0 || again.Code == raisedByKernel) && (fault.Signal.Code > 0 || next.Time.Sub(fault.Time) < handlerTime) {
		return true
	}
	interrupted, later := n.Stack(thread), n.threadStack(next, thread.ID)
	if later != nil {
		for i, f := range later.Frames {
			if f.Trampoline && (i+1 == len(later.Frames) || interrupted.startsAt(later.Frames[i+1])) {
				return true
			}
		}
		if !later.Truncated {
			return false
		}
	}
	return !next.Handled && (end.way != exited || end.code != 0) && next.Time.Sub(fault.Time) < handlerTime
}

// neverLeft reports whether a thread was killed at the instruction of its fault: the handler
// had raised the signal again and returned, and a launcher's SIGKILL overtook that.
// A runtime that faults as a matter of course is often found there, and is not meant.
func (n *Node) neverLeft(p *archive.Process, fault, last *archive.Snapshot) bool {
	const fewSnapshots = 4
	later := n.threadStack(last, fault.Threads[0].ID)
	return len(p.Snapshots) <= fewSnapshots && fault.Signal.Code > 0 && last.Time.Sub(fault.Time) < handlerTime &&
		later != nil && len(later.Frames) > 0 && n.Stack(fault.Threads[0]).startsAt(later.Frames[0])
}

// readThreads tells from the last stacks what the status cannot: the rank that
// calls MPI_Abort is often killed like any other.
func (n *Node) readThreads(f *fate, last *archive.Snapshot) {
	for _, t := range last.Threads {
		switch s := n.Stack(t); {
		case s.isService():
			f.unfinalized = true
		case s.callsAbort:
			f.way, f.thread, f.stack = aborted, t.ID, s
		case f.way != aborted && s.aborts:
			// With no call of the user's outside it, the call was MPI_Abort, and jumped here.
			if f.way, f.thread, f.stack = failedInMPI, t.ID, s; s.Call == "" && !s.Truncated && !s.Calls("ompi_mpi_errors_are_fatal_comm_handler") {
				f.way = aborted
			}
		}
	}
	switch {
	case f.way == failedInMPI && f.stack.aborts && f.stack.has(func(f Frame) bool { return mpi.IsTransport(f.Function) }):
		f.way = killed // by the loss of a peer
	case f.stack.isService() && (f.way == exited || f.way == killed):
		// It lost its daemon, or took the signal. What matters is where the rank's own
		// thread was, and if that was not sampled, this one must not pass for it.
		f.way, f.stack = killed, noStack
		if i := slices.IndexFunc(last.Threads, func(t archive.Thread) bool { return !n.Stack(t).isService() }); i >= 0 {
			f.thread, f.stack = last.Threads[i].ID, n.Stack(last.Threads[i])
		}
	case f.way == exited && f.stack.InMPI():
		f.way = failedInMPI
	}
}

// DescribeExit returns "SIGKILL" or "exit 0".
func DescribeExit(e *archive.Exit) string {
	switch {
	case e == nil:
		return "end not seen"
	case e.OOM:
		return "out of memory"
	case e.Status.Signal() != 0:
		return signals.Name(e.Status.Signal())
	}
	return fmt.Sprintf("exit %d", e.Status.Code())
}
