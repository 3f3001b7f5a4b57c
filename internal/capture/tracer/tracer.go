//go:build linux

// Package tracer obtains registers and memory with ptrace, as an ordinary user.
// It follows a command's processes to their ends, or stops a running one for a moment.
package tracer

import (
	"io"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jobcrash/jobcrash/internal/capture/mapped"
	"github.com/jobcrash/jobcrash/internal/capture/observation"
	"github.com/jobcrash/jobcrash/internal/capture/policy"
	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
	"github.com/jobcrash/jobcrash/internal/linux/procfs"
	"github.com/jobcrash/jobcrash/internal/stack/symbols"
)

// Tracer must be used from one thread (see OnOwnThread), in a process that waits
// for no children of its own meanwhile.
type Tracer struct {
	// Files has the binaries, and Modules is where they are parsed. Follow sets both.
	Files   *mapped.Store
	Modules *symbols.Cache
	// Ending, if set, is called when a process that may need a core is about to lose its memory.
	Ending func(p *observation.Process, isRoot bool, core func() *io.SectionReader)

	// Processes are those worth keeping, in the order they ended or were looked at.
	Processes []*observation.Process
	// Root is the command, once it has been executed.
	Root  *observation.Process
	Ended bool // Root has ended
	// ToldToEnd says that a terminal, or a process that is not traced, has signalled Root to end.
	ToldToEnd bool
	// Errors says that a program exited with an error, which the command may not have noticed.
	Errors bool
	// Ranks says that some process loaded an MPI library, and Elsewhere that a
	// launcher started some out of reach.
	Ranks, Elsewhere bool
	// Kept chooses among the processes that have ended.
	Kept policy.Retention[*observation.Process]

	front      int
	threads    map[int]*process
	doomed     doomed
	root       *process
	needs      map[fileVersion]need
	restarted  map[int]time.Time // threads in a call that was started again, and since when
	released   []*process
	reattached bool // events may be closed although something is traced again
	leaving    bool
	watching   bool // for which processes move
	survey     survey
	threaded   *process // the last to have started a thread or a process
	waiter
	listener
}

// following are the options of a thread that is traced to its end.
const following = unix.PTRACE_O_TRACEFORK | unix.PTRACE_O_TRACEVFORK | unix.PTRACE_O_TRACECLONE |
	unix.PTRACE_O_TRACEEXEC | unix.PTRACE_O_TRACEEXIT | unix.PTRACE_O_TRACESYSGOOD

// Follow traces a child of the process front, which is about to execute the command.
func (t *Tracer) Follow(front, child int) error {
	if err := seize(child, following); err != nil {
		return err
	}
	t.front, t.Kept.Drop = front, t.drop
	t.threads, t.needs, t.restarted = map[int]*process{}, map[fileVersion]need{}, map[int]time.Time{}
	t.Files = &mapped.Store{InJob: true, Mounts: procfs.Mounts(front)}
	t.Modules = t.Files.Cache(symbols.Options{})
	t.processOf(child, time.Now())
	t.listen()
	return nil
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
		if p.ending != nil || p.BelowLauncher || mpi.IsLauncher(p.Executable) {
			return true
		}
	}
	return false
}

// processOf knows a new thread from its own first stop or from its parent's,
// whichever comes first. It returns nil for what has already gone.
func (t *Tracer) processOf(tid int, now time.Time) *process {
	if p := t.threads[tid]; p != nil {
		return p
	}
	// Signal 0 tells whether a thread is in a process, many times faster than /proc does.
	if p := t.threaded; p != nil && t.threads[p.PID] == p && p.detachment == nil && !t.leaving && unix.Tgkill(p.PID, tid, 0) == nil {
		t.threads[tid], p.threads[tid] = p, true
		return p
	}
	status := procfs.ReadStatus(tid)
	pid := status.Number("Tgid")
	if status.Number("TracerPid") != unix.Gettid() {
		return nil
	}
	p := t.threads[pid]
	if p == nil {
		p = newProcess(observation.Process{PID: pid, Parent: status.Number("PPid"), Start: now})
		if parent := t.threads[p.Parent]; parent != nil {
			p.NoteFork(parent.Tracked)
			p.listened, p.entered, p.spots, p.devices = parent.listened, true, parent.spots, parent.devices
			if p.frozen = parent.frozen; parent.watch != nil {
				p.watch = newWatch(parent.watch.need, now)
			}
		}
	}
	t.threads[tid], p.threads[tid] = p, true
	return p
}

// Kill ends whatever is still traced.
func (t *Tracer) Kill() {
	for _, pid := range t.Living() {
		if procfs.ReadStatus(pid).Number("TracerPid") == unix.Gettid() {
			_ = unix.Kill(pid, unix.SIGKILL) // it may just have ended
		}
	}
}
