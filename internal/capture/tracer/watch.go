//go:build linux

package tracer

import (
	"time"

	"golang.org/x/sys/unix"
)

// A thread has one tracer at most. So a program that may need ptrace itself is
// watched: it stops at each system call, and whatever it is about to trace is released first.
// A seccomp filter would be cheaper, but it could not be taken off again, and would disable setuid.

// The stops are slow, so a program that makes more calls than these is released early.
const (
	watchedCalls          = 20_000
	watchedCallsPerSecond = 500
)

// watch is the allowance of one process.
type watch struct {
	need  need
	since time.Time
	calls int
}

func newWatch(n need, now time.Time) *watch {
	if n == needsNothing {
		return nil
	}
	return &watch{need: n, since: now}
}

// entering returns the process that must be untraced before a watched one makes a call, or nil.
func (t *Tracer) entering(p *process, c call, now time.Time) (target *process, why string) {
	w := p.watch
	w.calls++
	switch {
	case c.number == unix.SYS_CLONE && c.args[0]&unix.CLONE_UNTRACED != 0:
		return p, "its leak check had to trace it" + w.need.remedy()
	case c.number == unix.SYS_PTRACE && c.args[0] == unix.PTRACE_TRACEME:
		return p, "a debugger traced it"
	case c.number == unix.SYS_PTRACE && (c.args[0] == unix.PTRACE_ATTACH || c.args[0] == unix.PTRACE_SEIZE):
		return t.threads[int(int32(c.args[1]))], "a debugger traced it"
	case w.calls > watchedCalls+int(now.Sub(w.since).Seconds()*watchedCallsPerSecond):
		return p, "it may need ptrace itself, and waiting for that would have slowed it down" + w.need.remedy()
	}
	return nil, ""
}
