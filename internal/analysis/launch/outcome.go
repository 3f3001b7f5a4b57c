package launch

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/backtrace"
	"github.com/jobcrash/jobcrash/internal/base/signals"
	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
)

// How is the way in which a process ended. A later one is surer to be the process's own doing.
type How uint8

// The ways to end.
const (
	Unseen      How = iota
	Running         // when it was last looked at
	Killed          // or told to end
	Exited          // from its own code, with any status
	Aborted         // by MPI_Abort
	FailedInMPI     // the library gave up
	Faulted
	OutOfMemory
)

// Outcome is the end of a process, judged by that process alone.
type Outcome struct {
	Time   time.Time        // by its node's clock
	Signal *archive.Signal  // the original fault, or what killed it; never nil, and shared
	Code   int              // if it exited
	Stack  *backtrace.Stack // of the thread that matters
	thread int              // that one
	told   int32            // the index of the snapshot of the signal that asked it to end, if Told
	How    How
	// Unfinalized means that the library's own threads were still running.
	Unfinalized bool
	// Told means that a handler took the signal that asked it to end.
	Told bool
	// Quit means that Python was leaving by sys.exit, and so had no exception. With -m, that does not show.
	Quit bool
}

// handlerTime is how soon after a handled fault a bad end is put down to it, when
// the stacks do not show whether the handler returned.
const handlerTime = 3 * time.Second

var noSignal = new(archive.Signal)

func (n *Node) outcomeOf(p *archive.Process) Outcome {
	f := Outcome{Stack: backtrace.None, Signal: noSignal}
	if e := p.Exit; e != nil {
		f.How, f.Time, f.Code, f.Signal = Exited, e.Time, e.Status.Code(), n.signals.share(archive.Signal{Number: e.Status.Signal()})
		if signals.IsFault(f.Signal.Number) {
			f.How = Faulted
		} else if f.Signal.Number != 0 {
			f.How = Killed
		}
	}
	if last := lastSnapshot(p); last != nil {
		f.thread, f.Stack = last.Threads[0].ID, n.Stack(last.Threads[0])
		if !last.Time.IsZero() {
			f.Time = last.Time
		}
		if last.Live {
			f.How = Running
		}
		if !n.findFault(&f, p, last) {
			n.readThreads(&f, last)
		} else if len(f.Stack.Frames) > 0 && f.Stack.Frames[0].Function == "abort" && f.Signal.Number != signals.ABRT {
			// The first process of a pid namespace cannot signal itself, so abort ends it with a bad instruction.
			f.Signal = n.signals.share(archive.Signal{Number: signals.ABRT})
		} else if f.Signal.Number != signals.ABRT && f.Stack.InMPI() && f.Stack.Aborts {
			f.How = FailedInMPI // it was already on its way out
		}
	}
	// Whatever a process does once it has been told to end is a consequence.
	for i := range p.Snapshots {
		if s := &p.Snapshots[i]; s.Handled && s.Signal != nil && signals.TellsToEnd(s.Signal.Number) && !s.Time.After(f.Time) && len(s.Threads) > 0 {
			f.How, f.Time, f.Signal, f.Told, f.told = Killed, s.Time, n.signals.share(*s.Signal), true, int32(i)
			if main := n.threadStack(s, p.PID); main != nil {
				f.thread, f.Stack = p.PID, main
			} else if main = n.threadStack(lastSnapshot(p), p.PID); main != nil {
				f.thread, f.Stack = p.PID, main
			}
			break
		}
	}
	n.preferPython(&f, p)
	f.Quit = f.Stack.Calls("Py_Exit")
	if p.Exit != nil && p.Exit.OOM {
		f.How = OutOfMemory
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

func (n *Node) threadStack(s *archive.Snapshot, id int) *backtrace.Stack {
	if s != nil {
		if i := slices.IndexFunc(s.Threads, func(t archive.Thread) bool { return t.ID == id }); i >= 0 {
			return n.Stack(s.Threads[i])
		}
	}
	return nil
}

// findFault follows handlers back from the end of a process to the fault that
// began it. A fault whose handler returned is not on that path.
func (n *Node) findFault(f *Outcome, p *archive.Process, last *archive.Snapshot) bool {
	first := last
	for i := range slices.Backward(p.Snapshots) {
		if s := &p.Snapshots[i]; s.Handled && isFault(s.Signal) && len(s.Threads) > 0 &&
			(n.ledTo(p, s, first, f) || first == last && f.How == Killed && n.neverLeft(p, s, last)) {
			first = s
		}
	}
	signal := cmp.Or(first.Fault, first.Signal)
	if !isFault(signal) {
		return false
	}
	fault := *signal
	f.How, f.Stack = Faulted, n.Stack(first.Threads[0]).From(first.FaultFrame)
	if f.thread = first.Threads[0].ID; !first.Time.IsZero() {
		f.Time = first.Time
	}
	// A sample has no address, and after an overflow no callers. The core has both.
	for i := range p.Snapshots {
		s := &p.Snapshots[i]
		if s.Handled || len(s.Threads) == 0 || s.Threads[0].ID != first.Threads[0].ID {
			continue
		}
		if known := cmp.Or(s.Fault, s.Signal); known != nil && known.Number == fault.Number && known.Address != nil {
			// A signal's frame may not say which trap it was, while a sample does.
			if signals.Reason(fault.Number, fault.Code) == "" {
				fault = *known
			}
			fault.Address = known.Address
			// Only a core gives the build id of a file that is gone.
			if other := n.Stack(s.Threads[0]).From(s.FaultFrame); !f.Stack.StartsIdentified() && other.StartsIdentified() {
				f.Stack = other
			}
		}
		if other := n.Stack(s.Threads[0]); f.Stack.Truncated && len(f.Stack.Frames) > 0 {
			if at := other.Find(f.Stack.Frames[0]); at >= 0 && other.From(at).ReachesBeyond(f.Stack) {
				f.Stack = other.From(at)
			}
		}
	}
	f.Signal = n.signals.share(fault)
	return true
}

func isFault(s *archive.Signal) bool { return s != nil && signals.IsFault(s.Number) }

// ledTo reports whether the handler of a fault was what brought about the next snapshot.
func (n *Node) ledTo(p *archive.Process, fault, next *archive.Snapshot, end *Outcome) bool {
	thread := fault.Threads[0]
	const raisedByKernel = 0x80 // the handler's frame did not fit on the stack
	if again := next.Signal; again != nil && next.Threads[0].ID == thread.ID && again.Number == fault.Signal.Number &&
		(again.Code <= 0 || again.Code == raisedByKernel) && (fault.Signal.Code > 0 || next.Time.Sub(fault.Time) < handlerTime) {
		return true
	}
	interrupted, later := n.Stack(thread), n.threadStack(next, thread.ID)
	if later != nil {
		for i, f := range later.Frames {
			if f.Trampoline && (i+1 == len(later.Frames) || interrupted.StartsAt(later.Frames[i+1])) {
				return true
			}
		}
		if !later.Truncated {
			return false
		}
	}
	routine := slices.ContainsFunc(n.ModulesOf(p), func(m *archive.Module) bool { return signals.FaultsRoutinely(m.Path) })
	return !next.Handled && (!routine || end.How == Faulted) && (end.How != Exited || end.Code != 0) && next.Time.Sub(fault.Time) < handlerTime
}

// neverLeft reports whether a thread was killed at the instruction of its fault: the handler
// had raised the signal again and returned, and a launcher's SIGKILL overtook that.
// A runtime that faults as a matter of course is often found there, and is not meant.
func (n *Node) neverLeft(p *archive.Process, fault, last *archive.Snapshot) bool {
	const fewSnapshots = 4
	later := n.threadStack(last, fault.Threads[0].ID)
	return len(p.Snapshots) <= fewSnapshots && fault.Signal.Code > 0 && last.Time.Sub(fault.Time) < handlerTime &&
		later != nil && len(later.Frames) > 0 && n.Stack(fault.Threads[0]).StartsAt(later.Frames[0])
}

// readThreads tells from the last stacks what the status cannot: the rank that
// calls MPI_Abort is often killed like any other.
func (n *Node) readThreads(f *Outcome, last *archive.Snapshot) {
	for _, t := range last.Threads {
		switch s := n.Stack(t); {
		case s.IsService():
			f.Unfinalized = true
		case s.CallsAbort:
			f.How, f.thread, f.Stack = Aborted, t.ID, s
		case f.How != Aborted && s.Aborts:
			// With no call of the user's outside it, the call was MPI_Abort, and jumped here.
			if f.How, f.thread, f.Stack = FailedInMPI, t.ID, s; s.Call == "" && !s.Truncated && !s.Calls("ompi_mpi_errors_are_fatal_comm_handler") {
				f.How = Aborted
			}
		}
	}
	switch {
	case f.How == FailedInMPI && f.Stack.Aborts && f.Stack.Has(func(f backtrace.Frame) bool { return mpi.IsTransport(f.Function) }):
		f.How = Killed // by the loss of a peer
	case f.Stack.IsService() && (f.How == Exited || f.How == Killed):
		// It lost its daemon, or took the signal. What matters is where the rank's own
		// thread was, and if that was not sampled, this one must not pass for it.
		f.How, f.Stack = Killed, backtrace.None
		if i := slices.IndexFunc(last.Threads, func(t archive.Thread) bool { return !n.Stack(t).IsService() }); i >= 0 {
			f.thread, f.Stack = last.Threads[i].ID, n.Stack(last.Threads[i])
		}
	case f.How == Exited && f.Stack.InMPI():
		f.How = FailedInMPI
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

// preferPython replaces a sample's stack by the same calls in a core, which has their Python frames.
func (n *Node) preferPython(f *Outcome, p *archive.Process) {
	if len(f.Stack.Frames) == 0 || f.Stack.HasPython() {
		return
	}
	for i := range p.Snapshots {
		other := n.threadStack(&p.Snapshots[i], f.thread)
		if other == nil || p.Snapshots[i].Handled || !other.HasPython() {
			continue
		}
		if at := other.Find(f.Stack.Frames[0]); at >= 0 {
			other = other.From(at)
			if native := other.Native(); len(native) >= len(f.Stack.Frames) &&
				slices.EqualFunc(f.Stack.Frames, native[:len(f.Stack.Frames)], backtrace.SameInstruction) {
				f.Stack = other
				return
			}
		}
	}
}
