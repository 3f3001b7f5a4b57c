//go:build linux

package recorder

import (
	"slices"
	"time"

	"github.com/jobcrash/jobcrash/internal/base/signals"
	"github.com/jobcrash/jobcrash/internal/linux/perf"
)

// sendLifetime is how long a signal may take to end a process on a busy node.
// One that is older was more likely taken by a handler that is not sampled.
const sendLifetime = int64(time.Second)

// send is a signal that a process in the cgroup sent.
type send struct {
	time                         int64
	target, sender, signal, code int
}

// sends remembers the latest ones.
type sends struct {
	ring [2048]send
	next int
}

func (s *sends) add(r *perf.Record, ofJob bool) {
	sent := send{time: r.Time, target: r.Target, signal: r.Signal, code: r.Code}
	if ofJob {
		sent.sender = r.PID
	}
	s.ring[s.next], s.next = sent, (s.next+1)%len(s.ring)
}

// latest returns the last signal sent to any of a process's threads. The kernel
// ignores all that follow a fatal one. It reports a send after it has woken the
// target, so the fatal one can be a little later than the death.
func (s *sends) latest(threads []int, born, died int64) (send, bool) {
	for i := range s.ring {
		sent := s.ring[(s.next+len(s.ring)-1-i)%len(s.ring)]
		if sent.time < born {
			break
		}
		if slices.Contains(threads, sent.target) {
			return sent, sent.signal == signals.KILL || died-sent.time < sendLifetime
		}
	}
	return send{}, false
}
