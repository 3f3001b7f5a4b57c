//go:build linux

// Package tracer takes snapshots with ptrace, as an ordinary user: of a command's
// processes as they end, and of running ones. It yields what the recorder does.
package tracer

import (
	"io"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jobcrash/jobcrash/internal/mpi"
	"github.com/jobcrash/jobcrash/internal/procfs"
	"github.com/jobcrash/jobcrash/internal/recording"
	"github.com/jobcrash/jobcrash/internal/symbols"
)

// Tracer must be used from one thread (see OnOwnThread), in a process that waits
// for no children of its own meanwhile.
type Tracer struct {
	// Modules is where binaries are parsed.
	Modules *symbols.Cache
	// Ending, if set, is called when a process is about to lose its memory.
	Ending func(p *recording.Process, isRoot bool, core func() *io.SectionReader)

	// Processes are those worth keeping, in the order they ended or were looked at.
	Processes []*recording.Process
	// Root is the command, once it has been executed.
	Root  *recording.Process
	Ended bool // Root has
	// ToldToEnd says that a terminal, or a process that is not traced, has signalled Root to end.
	ToldToEnd bool
	// Ranks says that some process loaded an MPI library, and Elsewhere that a
	// launcher started some out of reach.
	Ranks, Elsewhere bool
	// Dropped counts the processes that failed and are not among Processes.
	Dropped int

	front     int
	starter   int // the front's thread that starts the command
	threads   map[int]*process
	events    chan event
	others    []*recording.Process // kept only because they failed
	deliverer deliverer
}

type event struct {
	tid    int
	status unix.WaitStatus
	time   time.Time
}

// resumption is how a stopped thread goes on.
type resumption struct{ request, signal int }

// Follow traces the command that a thread of the process front is about to start.
func (t *Tracer) Follow(front, tid int) error {
	const options = unix.PTRACE_O_TRACEFORK | unix.PTRACE_O_TRACEVFORK | unix.PTRACE_O_TRACECLONE |
		unix.PTRACE_O_TRACEEXEC | unix.PTRACE_O_TRACEEXIT
	if err := seize(tid, options); err != nil {
		return err
	}
	t.front, t.starter, t.threads, t.events = front, tid, map[int]*process{}, make(chan event, 4096)
	// Apart from the handling, so that a slow core does not falsify the times of others.
	go func() {
		defer close(t.events)
		for {
			var e event
			var err error
			if e.tid, err = unix.Wait4(-1, &e.status, unix.WALL, nil); err == nil {
				e.time = time.Now()
				t.events <- e
			} else if err != unix.EINTR {
				return
			}
		}
	}()
	return nil
}

// Until handles events until done says so, nothing is traced, or stop is ready.
func Until[T any](t *Tracer, done func() bool, stop <-chan T) (value T, stopped bool) {
	for !done() {
		select {
		case e, open := <-t.events:
			if !open {
				return value, false
			}
			t.handle(e)
		case value = <-stop:
			return value, true
		}
	}
	return value, false
}

// Living lists the pids that are being traced.
func (t *Tracer) Living() (pids []int) {
	for tid, p := range t.threads {
		if tid == p.PID {
			pids = append(pids, tid)
		}
	}
	return pids
}

// HasJobLeft reports whether a process that a launcher started, or one that is ending, is still there.
func (t *Tracer) HasJobLeft() bool {
	for _, p := range t.threads {
		for above := p; above != nil; above = above.parent {
			if p.ending != nil || mpi.IsLauncher(above.Executable) {
				return true
			}
		}
	}
	return false
}

// processOf knows a new thread from its own first stop or from its parent's,
// whichever comes first. It returns nil for the front, and for what has already gone.
func (t *Tracer) processOf(tid int, now time.Time) *process {
	if p := t.threads[tid]; p != nil {
		return p
	}
	status := procfs.ReadStatus(tid)
	pid := status.Number("Tgid")
	if pid == t.front || status.Number("TracerPid") == 0 {
		return nil
	}
	p := t.threads[pid]
	if p == nil {
		p = newProcess(pid, status.Number("PPid"), now)
		if p.parent = t.threads[p.Parent]; p.parent != nil {
			p.Executable, p.frozen = p.parent.Executable, p.parent.frozen
		}
	}
	t.threads[tid], p.threads[tid] = p, true
	return p
}

func (t *Tracer) handle(e event) {
	if !e.status.Stopped() {
		t.gone(e)
		return
	}
	p, next := t.processOf(e.tid, e.time), resumption{request: unix.PTRACE_CONT}
	message := func() int {
		m, _ := unix.PtraceGetEventMsg(e.tid) // it fails only for a thread that was killed meanwhile
		return int(m)
	}
	switch kind, signal := int(e.status>>16), int(e.status.StopSignal()); {
	case kind == unix.PTRACE_EVENT_STOP && signal != int(unix.SIGTRAP):
		next.request = unix.PTRACE_LISTEN // job control has stopped it, until SIGCONT
	case kind == unix.PTRACE_EVENT_FORK, kind == unix.PTRACE_EVENT_VFORK, kind == unix.PTRACE_EVENT_CLONE:
		t.processOf(message(), e.time)
	case kind == 0:
		if info := readSiginfo(e.tid); info.signal().Number == signal && (p == nil || t.signalled(p, e, info)) {
			next.signal = signal
		}
	case p == nil:
	case kind == unix.PTRACE_EVENT_EXEC:
		t.executed(p, message())
	case kind == unix.PTRACE_EVENT_EXIT && p.threads[e.tid]: // else it was met early, below
		t.exiting(p, e, unix.WaitStatus(message()))
	}
	// SIGKILL may have moved it on to its last stop, which resuming it would end unseen.
	if e.status>>16 != unix.PTRACE_EVENT_EXIT && isAtLastStop(e.tid) {
		t.handle(event{e.tid, lastStop, time.Now()})
		return
	}
	if p == nil && e.tid == t.starter && t.Root != nil {
		next.request = unix.PTRACE_DETACH
	}
	if p != nil && p.held != nil && p.threads[e.tid] {
		p.held[e.tid] = next
		return
	}
	_ = ptrace(next.request, e.tid, uintptr(next.signal)) // if it was killed, that is the next event
}

func (t *Tracer) executed(p *process, formerTID int) {
	if formerTID != p.PID {
		delete(t.threads, formerTID)
	}
	p.program, p.Events, p.threads = program{}, nil, map[int]bool{p.PID: true}
	p.Executable = executable(p.PID)
	if t.Root == nil && p.Parent == t.front {
		t.Root = p.Process
		_ = ptrace(unix.PTRACE_INTERRUPT, t.starter, 0) // to let it go; it may have been killed
	}
	for above := p.parent; above != nil && !t.Elsewhere; above = above.parent {
		t.Elsewhere = mpi.IsRemoteShell(p.Executable) && mpi.IsLauncher(above.Executable)
	}
	t.Elsewhere = t.Elsewhere || mpi.IsSrun(p.Executable)
}

// Kill ends whatever is still traced.
func (t *Tracer) Kill() {
	for _, pid := range t.Living() {
		if procfs.ReadStatus(pid).Number("TracerPid") == unix.Gettid() {
			_ = unix.Kill(pid, unix.SIGKILL) // it may just have ended
		}
	}
}
