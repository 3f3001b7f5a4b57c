//go:build linux

package tracer

import (
	"io"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/jobcrash/jobcrash/internal/base/signals"
	"github.com/jobcrash/jobcrash/internal/capture/observation"
	"github.com/jobcrash/jobcrash/internal/stack/procstate"
)

// ending is the end of a process, from its first thread's last stop on.
type ending struct {
	observation.Event
	builder *builder // nil if the process is of no interest
	led     bool     // the builder's first thread is the one that ended the process
}

// exiting takes each thread as it comes, since holding one could keep the
// kernel's own core dump waiting. The last still has the whole address space.
func (t *Tracer) exiting(p *process, e event, status unix.WaitStatus) {
	delete(p.threads, e.tid)
	if r := new(registers); !status.Signaled() && len(p.threads) > 0 && r.read(e.tid) && r.call().number == unix.SYS_EXIT {
		return // only the thread ends
	}
	raw, ok := readThread(e.tid)
	if !ok && !p.frozen {
		p.LostThreads++ // a second SIGKILL has ended its stop
	}
	if !ok || p.frozen {
		return
	}
	if t.stopPolling(); p.ending == nil {
		regions := p.describe(e.tid)
		p.ending = &ending{Event: observation.Event{Time: e.time, Kind: observation.KindExit}}
		if t.Ranks = t.Ranks || p.LinksMPI; !t.endsWell(p, status) && p.KeepsEnd(status == 0) {
			t.releaseServers(p, regions)
			p.ending.builder = newBuilder(e.tid, e.time, regions, t.Modules)
			t.keepFiles(p.ending.builder, status != 0 && p != t.root) // nothing runs after the root that could change them
		}
	}
	end := p.ending
	if end.builder == nil {
		return
	}
	leads := e.tid == p.fatal || !status.Signaled() && systemCall(raw) == unix.SYS_EXIT_GROUP
	end.builder.add(raw, !end.led && (leads || e.tid == p.PID))
	if end.led = end.led || leads; len(p.threads) > 0 {
		return
	}
	end.builder.readHeap()
	builder := end.builder
	t.conclude(p, e, status)
	if t.Ending != nil && p.MayNeedCore() {
		var fatal *siginfo
		if status.Signaled() && signals.IsFault(int(status.Signal())) {
			fatal = p.last[int(status.Signal())]
		}
		t.Ending(&p.Process, t.standsForRoot(p), func() *io.SectionReader { return builder.dump(&p.Process, fatal) })
	}
}

// endsWell reports whether the run succeeds with this end, whatever the stacks may show.
func (t *Tracer) endsWell(p *process, status unix.WaitStatus) bool {
	return p == t.root && status == 0 && !t.Ranks && !t.Errors && !t.watching && len(t.Processes) == 0 && len(t.Living()) == 1
}

func (t *Tracer) conclude(p *process, e event, status unix.WaitStatus) {
	const dumpedCore = 0x80
	p.End, p.Status = e.time, new(uint32(status&^dumpedCore))
	p.keepOutput()
	end := p.ending
	if end == nil || end.builder == nil {
		return
	}
	if end.ExitCode = max(status.ExitStatus(), 0); status.Signaled() {
		end.Signal = &procstate.Signal{Number: int(status.Signal())}
		if info := p.last[end.Signal.Number]; info != nil {
			if end.Signal = info.signal(); t.threads[t.senderOf(p, info)] != nil {
				p.NoteKiller(end.Signal.Number, t.senderOf(p, info))
			}
		}
	}
	p.Events, end.builder = append(p.Events, end.builder.event(end.Event)), nil
}

func (t *Tracer) gone(e event) {
	p := t.threads[e.tid]
	if delete(t.restarted, e.tid); p == nil {
		return
	} else if p.detachment != nil {
		t.detached(p, e.tid)
		return
	}
	if p.threads[e.tid] && !p.frozen && e.status.Signaled() {
		p.LostThreads++
	}
	p.disarm(e.tid)
	delete(p.unstepped, e.tid)
	delete(t.threads, e.tid)
	delete(p.threads, e.tid)
	if delete(p.held, e.tid); e.tid != p.PID {
		return
	}
	p.disarmAll()
	t.survey.remove(p.PID)
	if t.Ended = t.Ended || p == t.root; p.frozen {
		p.End = e.time
		return
	}
	// A second SIGKILL lets a thread skip its last stop.
	if p.Status == nil {
		t.conclude(p, e, e.status)
	}
	t.retain(p)
	p.motion.Rest()
	p.program = program{}
}

// retain adds a process that is no longer traced to Processes, if the policy keeps it.
func (t *Tracer) retain(p *process) {
	t.Errors = t.Errors || p.ExitedWithError()
	if c, keep := t.Kept.Classify(p.Tracked); keep && p.Executable != "" {
		t.Processes = append(t.Processes, &p.Process)
		t.Kept.Add(&p.Process, c)
	}
}

func (t *Tracer) drop(p *observation.Process) {
	t.Processes = slices.DeleteFunc(t.Processes, func(q *observation.Process) bool { return q == p })
}
