//go:build linux

package tracer

import (
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A goroutine waits for events, so that they get their times even while the tracer writes a core.
// But only the tracer's thread may resume a thread, and waking first one and then the other takes
// longer than the stop itself. So where stops come in quick succession, the goroutine pauses and the tracer polls.
const (
	// pollTime is how long the tracer looks for one more event. Between two looks it gives way to any other thread.
	pollTime = 100 * time.Microsecond
	// longestPause bounds how long the tracer attends to nothing but events.
	longestPause = 10 * time.Millisecond
	// On a busy CPU, giving way loses a time slice, which a sleeper would not. The tracer then sleeps for busyFactor times as long.
	busyTime, busyFactor = time.Millisecond, 20
)

type event struct {
	tid    int
	status unix.WaitStatus
	time   time.Time
	// invitation, unless it is 0, is the one for which the goroutine has paused after this event.
	invitation uint64
}

// beginsBurst reports whether another stop is likely to follow at once.
func (e event) beginsBurst() bool {
	return e.status.Stopped() && (int(e.status.StopSignal()) == atCall || e.status>>16 == unix.PTRACE_EVENT_CLONE)
}

// waiter gets the events. Either the goroutine waits or the tracer polls, so they stay in order.
type waiter struct {
	events    chan event
	postponed []event // taken from events, and not handled yet
	// An invitation lets the goroutine pause after an event that begins a burst, until it hears from unpause.
	// Each has a number, since the tracer may withdraw one whose event is still on its way.
	invitations uint64
	invited     bool          // the latest stands
	unclaimed   atomic.Uint64 // the latest, until the goroutine takes it or the tracer withdraws it
	unpause     chan struct{}
	pausedAt    time.Time // zero unless it has paused, and all its events have been taken
	busyUntil   time.Time
}

// listen fills w.events until nothing is traced.
func (w *waiter) listen() {
	events, unpause := make(chan event, 4096), make(chan struct{}, 1)
	w.events, w.unpause = events, unpause
	go func() {
		defer close(events)
		for {
			var e event
			var err error
			if e.tid, err = unix.Wait4(-1, &e.status, unix.WALL, nil); err == unix.EINTR {
				continue
			} else if err != nil {
				return
			}
			if e.time = time.Now(); e.beginsBurst() {
				e.invitation = w.unclaimed.Swap(0)
			}
			if events <- e; e.invitation != 0 {
				<-unpause
			}
		}
	}()
}

// invite does nothing while polling would do harm.
func (w *waiter) invite() {
	if !w.invited && !time.Now().Before(w.busyUntil) {
		w.invited, w.invitations = true, w.invitations+1
		w.unclaimed.Store(w.invitations)
	}
}

// poll returns the next event of a burst. When there is none, it ends the goroutine's pause.
func (w *waiter) poll() (e event, ok bool) {
	if w.pausedAt.IsZero() {
		return e, false
	}
	began := time.Now()
	for e.time = began; e.time.Sub(began) < pollTime && e.time.Sub(w.pausedAt) < longestPause; {
		// Neither call sleeps, so Go's scheduler need not know of them.
		tid, _, errno := unix.RawSyscall6(unix.SYS_WAIT4, ^uintptr(0), uintptr(unsafe.Pointer(&e.status)), unix.WALL|unix.WNOHANG, 0, 0, 0)
		if tid != 0 {
			e.tid, ok = int(tid), errno == 0
			break
		}
		_, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0)
		e.time = time.Now()
	}
	if lost := e.time.Sub(began); lost > busyTime {
		w.busyUntil = e.time.Add(busyFactor * lost)
	}
	if !ok {
		w.stopPolling()
	}
	return e, ok
}

// stopPolling must come before any slow work, and before w.events is read outside Until.
func (w *waiter) stopPolling() {
	if w.invited && w.unclaimed.Swap(0) == 0 {
		w.unpause <- struct{}{}
	}
	w.invited, w.pausedAt = false, time.Time{}
}

// isRoutine reports whether an event is a system call, or the start or end of a thread other than a process's first.
func (t *Tracer) isRoutine(e event) bool {
	if kind := e.status >> 16; e.status.Stopped() && kind != unix.PTRACE_EVENT_EXIT {
		return e.beginsBurst() || kind == unix.PTRACE_EVENT_STOP
	}
	p := t.threads[e.tid]
	return p != nil && p.PID != e.tid
}

// take handles an event that Until has got.
func (t *Tracer) take(e event) {
	if !t.isRoutine(e) {
		t.stopPolling()
	} else if t.invited && e.invitation == t.invitations {
		t.pausedAt = time.Now()
	}
	t.handle(e)
}

// Until handles events until done says so, nothing is left to wait for, or stop is ready.
func Until[T any](t *Tracer, done func() bool, stop <-chan T) (value T, stopped bool) {
	defer t.stopPolling()
	for !done() {
		if len(t.postponed) > 0 {
			e := t.postponed[0]
			t.postponed = t.postponed[1:]
			t.handle(e)
			continue
		}
		if e, ok := t.poll(); ok {
			t.take(e)
			continue
		}
		if t.events == nil && (t.Ended || !t.RootIsUntraced()) {
			break
		}
		t.invite()
		select {
		case e, open := <-t.events:
			if open {
				t.take(e)
			} else if t.events = nil; t.reattached {
				t.reattached = false
				t.listen()
			}
		case <-t.doomed.reprieve:
			t.stopPolling()
			t.reprieve()
		case value = <-stop:
			return value, true
		}
	}
	return value, false
}
