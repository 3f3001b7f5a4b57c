//go:build linux

package tracer

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/jobcrash/jobcrash/internal/hpc/container"
	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
	"github.com/jobcrash/jobcrash/internal/linux/procfs"
	"github.com/jobcrash/jobcrash/internal/stack/procstate"
)

// atCall is the signal of a stop at a system call.
const atCall = int(unix.SIGTRAP) | 0x80

// resumption is how a stopped thread goes on.
type resumption struct {
	request, signal int
	asleep          *sleep // nil unless the tracer has asked for the stop
	last            bool   // the stop is the thread's last
}

func (r resumption) apply(tid int) {
	// Any kind of stop answers the tracer's request, also the one after the call that the request cut short.
	if r.request == unix.PTRACE_DETACH || r.asleep != nil {
		restart(tid, r.signal, 0, r.asleep)
	}
	// A thread that was killed meanwhile moves on to its last stop, which is the next event.
	// Resuming it would end that stop unseen, so nothing may come between the question and the request.
	if r.last || r.request == unix.PTRACE_DETACH || !wasKilled(tid) {
		ask(r.request, tid, 0, uintptr(r.signal))
	}
}

func (t *Tracer) handle(e event) {
	if !e.status.Stopped() {
		t.gone(e)
		return
	}
	p, next := t.processOf(e.tid, e.time), resumption{request: unix.PTRACE_CONT, last: e.status>>16 == unix.PTRACE_EVENT_EXIT}
	message := func() int {
		m, _ := unix.PtraceGetEventMsg(e.tid) // it fails only for a thread that was killed meanwhile
		return int(m)
	}
	var awaited *process // it must be untraced before the thread goes on
	if t.awaitsDeath(p, e) {
		return
	}
	p.noteStep(e.tid)
	switch kind, signal := int(e.status>>16), int(e.status.StopSignal()); {
	case kind == unix.PTRACE_EVENT_STOP && signal != int(unix.SIGTRAP):
		next.request = unix.PTRACE_LISTEN // job control has stopped it, until SIGCONT
	case kind == unix.PTRACE_EVENT_STOP:
		restart(e.tid, 0, 0, nil)
	case kind == unix.PTRACE_EVENT_FORK, kind == unix.PTRACE_EVENT_VFORK, kind == unix.PTRACE_EVENT_CLONE:
		t.threaded = p
		t.processOf(message(), e.time)
	case kind == 0 && signal == atCall:
		awaited = t.called(p, e)
	case kind == 0:
		if info := readSiginfo(e.tid); info.signal().Number == signal && !endsStep(info) && !t.rang(p, e.tid, info) {
			if next.signal = signal; p != nil && p.detachment == nil {
				t.signalled(p, e, info)
				t.keepWaiting(e, signal)
			}
		}
	case p == nil:
	case kind == unix.PTRACE_EVENT_EXEC:
		t.executed(p, message(), e.time)
	case kind == unix.PTRACE_EVENT_EXIT && p.threads[e.tid] && p.detachment == nil:
		t.exiting(p, e, unix.WaitStatus(message()))
	}
	t.Files.Rest() // what comes after a process may remove its folder
	t.resume(p, e, next, awaited)
}

func (t *Tracer) resume(p *process, e event, next resumption, awaited *process) {
	tid := e.tid
	if p != nil {
		next.asleep = p.interrupted[tid]
		delete(p.interrupted, tid)
	}
	if _, restarted := t.restarted[tid]; next.request == unix.PTRACE_CONT && (restarted || p != nil && p.watch != nil || t.listens(p, tid)) {
		next.request = unix.PTRACE_SYSCALL
	} else if next.request == unix.PTRACE_CONT {
		next.request = p.runFreely(e, next.signal)
	}
	switch {
	case t.leaving, p != nil && p.detachment != nil:
		next.request = unix.PTRACE_DETACH
		delete(t.restarted, tid)
	case p != nil && p.held != nil && p.threads[tid]:
		p.held[tid] = next
		return
	}
	if awaited != nil && len(awaited.threads) > 0 {
		awaited.detachment.waiting[tid] = next
	} else {
		next.apply(tid)
	}
	if p != nil && p.detachment != nil {
		t.detached(p, tid)
	} else if t.leaving {
		delete(t.threads, tid)
	}
}

// called handles a stop before or after a system call. It returns the process that the call must wait for, or nil.
func (t *Tracer) called(p *process, e event) *process {
	var r registers
	if p == nil || t.leaving || !r.read(e.tid) {
		return nil
	}
	if !r.isEntering() {
		if !r.wasInterrupted() {
			delete(t.restarted, e.tid)
		}
		return nil
	}
	if p.listened {
		t.hear(p, e.tid, r.call())
	}
	if p.watch == nil {
		return nil
	}
	target, why := t.entering(p, r.call(), e.time)
	if target == nil || target.ending != nil {
		return nil
	}
	t.release(target, why, e.tid)
	return target
}

func (t *Tracer) executed(p *process, formerTID int, now time.Time) {
	if formerTID != p.PID {
		delete(t.threads, formerTID)
		delete(p.unstepped, p.PID) // that thread is gone, and this one has its id
		if p.unstepped[formerTID] {
			p.unstepped = map[int]bool{p.PID: true}
		}
	}
	p.NoteExec()
	t.releaseServers(p, procfs.ReadRegions(p.PID, "maps"))
	t.survey.add(t.Files, p.PID)
	p.disarmAll()
	p.motion.Rest()
	p.program, p.threads, p.Executable = program{}, map[int]bool{p.PID: true}, executable(p.PID)
	// A child's role depends on its parent's variables, and the child usually ends first.
	env := procfs.Read(procfs.Path(p.PID, "environ"), maxStrings)
	p.NoteEnv(env)
	if t.Root == nil && p.Parent == t.front {
		t.Root, t.root = &p.Process, p
	}
	if container.IsServer(p.Executable) { // releaseServers would find it too, but only once it is in use
		t.releaseForGood(p, p.PID)
		return
	}
	t.startListening(p)
	t.Elsewhere = t.Elsewhere || mpi.IsSrun(p.Executable) || p.BelowLauncher && mpi.IsRemoteShell(p.Executable)
	var file unix.Stat_t
	if path := procfs.Path(p.PID, "exe"); unix.Stat(path, &file) != nil {
		return // the user may execute it, but not read it
	} else if GrantsPrivileges(path, &file) && executeAgain(p.PID) {
		t.release(p, "a traced program does not get the privileges of its file", p.PID)
	} else {
		p.watch = newWatch(t.needOf(p.PID, &file, procstate.SplitStrings(env)), now)
	}
}
