package perf

import (
	"slices"

	"golang.org/x/sys/unix"
)

// restMillis is how long the copier ignores execs after it has found work, so
// that a script's thousands of commands do not wake it one by one.
const restMillis = 10

// copier is the state of the thread that empties the rings. When a launcher
// kills hundreds of threads at once, only a real-time thread gets to run between
// them. It does nothing but copy, so that it cannot starve the job, and it
// allocates only for new rings, so that it never has to help the collector.
type copier struct {
	*Session
	known   []*ring
	pending []*ring       // those with a record, the latest first
	fds     []unix.PollFd // the eventfd, the sample rings, the tree rings
}

func (s *Session) copyForever() {
	c := copier{Session: s, fds: []unix.PollFd{{Fd: int32(s.wake), Events: unix.POLLIN}}}
	var count [8]byte
	for {
		found, more := c.round()
		if more {
			continue
		}
		fds, timeout := c.fds, -1
		if found {
			fds, timeout = fds[:len(fds)-len(c.known)/int(purposes)], restMillis
		}
		if n, _ := unix.Poll(fds, timeout); n > 0 && fds[0].Revents != 0 {
			_, _ = unix.Read(s.wake, count[:]) // only to reset it
		}
	}
}

// round copies the records from before now, and reports whether later samples wait.
// A record's causes were all written before its time, so they come ahead of it
// whichever CPUs they were on.
func (c *copier) round() (found, more bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.learnRings()
	asked, horizon := c.asked, Now()
	c.asked = false
	for _, r := range c.known {
		c.consider(r)
	}
	for n := len(c.pending); n > 0 && c.pending[n-1].next <= horizon; n = len(c.pending) {
		for cap(c.filling.Records)-len(c.filling.Records) < maxRecord {
			c.announce()
			c.room.Wait()
		}
		r := c.pending[n-1]
		c.pending = c.pending[:n-1]
		c.take(r)
		found = true
		c.consider(r)
	}
	more = slices.ContainsFunc(c.pending, func(r *ring) bool { return r.purpose != forTree })
	found = found || len(c.pending) > 0
	c.pending, c.filling.Horizon = c.pending[:0], horizon
	if found || asked {
		c.announce()
	}
	return found, more
}

func (c *copier) take(r *ring) {
	b := &c.filling
	if r.peek() && r.crowded() {
		b.EndingsCrowded = b.EndingsCrowded || r.purpose == forEndings
		b.TreeCrowded = b.TreeCrowded || r.purpose == forTree
	}
	if kind, size := r.header(); kind == typeLost && r.purpose == forHandled {
		b.HandledLost += r.word(16)
		r.advance(size)
	} else {
		b.Records = r.take(b.Records)
	}
}

func (c *copier) consider(r *ring) {
	if !r.peek() {
		return
	}
	i := len(c.pending)
	for i > 0 && c.pending[i-1].next < r.next {
		i--
	}
	c.pending = slices.Insert(c.pending, i, r)
}

func (c *copier) announce() {
	select {
	case c.Ready <- struct{}{}:
	default:
	}
}

func (c *copier) learnRings() {
	if len(c.known) == len(c.rings) {
		return
	}
	c.known, c.pending, c.fds = c.rings, make([]*ring, 0, len(c.rings)), c.fds[:1]
	for _, use := range []purpose{forEndings, forHandled, forTree} {
		for _, r := range c.known {
			if r.purpose == use {
				c.fds = append(c.fds, unix.PollFd{Fd: int32(r.fd), Events: unix.POLLIN})
			}
		}
	}
}
