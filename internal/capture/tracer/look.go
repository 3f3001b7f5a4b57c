//go:build linux

package tracer

import (
	"errors"
	"maps"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jobcrash/jobcrash/internal/capture/observation"
	"github.com/jobcrash/jobcrash/internal/linux/procfs"
	"github.com/jobcrash/jobcrash/internal/stack/symbols"
)

// stopTimeout is how long threads wait for one that does not stop, as on a dead mount.
const stopTimeout = time.Second

// look stops all of a process's threads, adds an event and resumes them. stop
// does the first: it returns when p.held has them all, or stopTimeout has passed.
func (p *process) look(modules *symbols.Cache, stop func()) {
	// The main thread may have ended before the others.
	tids := procfs.Threads(p.PID)
	i := slices.IndexFunc(tids, func(tid int) bool { return executable(tid) != "" })
	if i < 0 {
		return
	}
	builder := newBuilder(tids[i], p.describe(tids[i]), modules)
	builder.readHeap() // once before the stop, so that its tables are ready and the stop is short
	p.held = map[int]resumption{}
	stop()
	for _, tid := range slices.Sorted(maps.Keys(p.held)) {
		if raw, ok := readThread(tid); ok {
			builder.add(raw, tid == p.PID)
		}
	}
	if len(builder.Threads) > 0 {
		builder.readHeap()
	}
	for tid, next := range p.held {
		next.apply(tid)
	}
	p.LostThreads, p.held = max(len(p.threads)-len(builder.Threads), 0), nil
	p.Events = append(p.Events, builder.event(observation.Event{Time: time.Now(), Kind: observation.KindLive}))
}

// Freeze takes the stacks of every traced process, and from then on ignores how those end.
func (t *Tracer) Freeze() {
	t.reattach()
	for _, pid := range t.Living() {
		p := t.threads[pid]
		if p == nil || p.frozen || p.ending != nil || p.detachment != nil {
			continue
		}
		p.look(t.Modules, func() {
			p.interrupt(0)
			Until(t, func() bool { return len(p.held) >= len(p.threads) }, time.After(stopTimeout))
		})
		if t.Ranks = t.Ranks || p.LinksMPI; p.ending == nil && p.Status == nil && p.detachment == nil {
			p.keepOutput()
			p.frozen, t.Processes = true, append(t.Processes, &p.Process)
		}
	}
	// One that was killed meanwhile, as with its wrapper, is kept when it has gone.
	Until(t, func() bool {
		return !slices.ContainsFunc(t.Living(), func(pid int) bool { return t.threads[pid].ending != nil })
	}, time.After(stopTimeout))
}

// Look adds to a running process its facts and its present stacks. The process is
// traced only meanwhile.
func Look(target *observation.Process, modules *symbols.Cache) (err error) {
	p := newProcess(*target)
	OnOwnThread(func() {
		if err = seize(p.PID, 0); err != nil && !errors.Is(err, unix.ESRCH) {
			return
		}
		p.threads[p.PID], err = err == nil, nil
		p.look(modules, p.stopUntraced)
	})
	*target = p.Process
	return err
}

func (p *process) stopUntraced() {
	for _, tid := range procfs.Threads(p.PID) {
		if p.threads[tid] = p.threads[tid] || seize(tid, 0) == nil; !p.threads[tid] {
			delete(p.threads, tid)
		}
	}
	p.interrupt(0)
	for deadline := time.Now().Add(stopTimeout); len(p.held) < len(p.threads) && time.Now().Before(deadline); {
		for tid := range p.threads {
			var status unix.WaitStatus
			switch got, err := unix.Wait4(tid, &status, unix.WALL|unix.WNOHANG, nil); {
			case got == 0:
			case err != nil || !status.Stopped():
				delete(p.threads, tid)
				delete(p.held, tid)
			case status>>16 == 0: // it met a signal first, which it must still get
				p.held[tid] = resumption{unix.PTRACE_DETACH, int(status.StopSignal())}
			default:
				p.held[tid] = resumption{request: unix.PTRACE_DETACH}
			}
		}
		if len(p.held) < len(p.threads) {
			_ = unix.Nanosleep(&unix.Timespec{Nsec: 50_000}, nil) // Go's own sleep is too coarse
		}
	}
}
