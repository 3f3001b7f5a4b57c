package perf

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// treePause is how long the copier ignores the process tree after it has found work, so
// that a script's thousands of commands do not wake it one by one.
const treePause = 10 * time.Millisecond

// copier is the state of the goroutine that empties the rings. It does nothing
// but copy, so that a slow disk does not hold it up.
type copier struct {
	*Session
	known   []*ring
	pending []*ring       // those with a record, the latest first
	fds     []unix.PollFd // the eventfd, the sample rings, the tree rings
	urgent  int           // how many of fds come before the tree rings
}

func (s *Session) copyForever() {
	c := copier{Session: s, fds: []unix.PollFd{{Fd: int32(s.wake), Events: unix.POLLIN}}, urgent: 1}
	for {
		if found, more := c.round(); !more {
			c.wait(found)
		}
	}
}

// wait returns when there may be records. Whatever goes wrong, it takes time, so
// that the copier never spins.
func (c *copier) wait(paused bool) {
	fds, timeout := c.fds, -1
	if paused {
		fds, timeout = fds[:c.urgent], int(treePause.Milliseconds())
	}
	_, err := unix.Poll(fds, timeout)
	broken := func(fd unix.PollFd) bool { return fd.Revents&^unix.POLLIN != 0 }
	if err != nil && err != unix.EINTR || slices.ContainsFunc(fds, broken) {
		time.Sleep(treePause)
	}
	if fds[0].Revents != 0 {
		var count [8]byte
		_, _ = unix.Read(c.wake, count[:]) // only to reset it
	}
}

// round copies the records from before now, and reports whether later samples wait.
// A record's causes were all written before its time, so they come ahead of it
// whichever CPUs they were on.
func (c *copier) round() (found, more bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.learnRings()
	asked, until := c.asked, Now()
	c.asked = false
	for _, r := range c.known {
		r.seen = r.head
		c.enqueue(r, until)
	}
	for n := len(c.pending); n > 0 && c.pending[n-1].next <= until; n = len(c.pending) {
		for cap(c.filling.Records)-len(c.filling.Records) < maxRecord {
			notify(c.Ready)
			c.room.Wait()
		}
		r := c.pending[n-1]
		c.pending = c.pending[:n-1]
		c.take(r)
		found = true
		c.enqueue(r, until)
	}
	more = slices.ContainsFunc(c.pending, func(r *ring) bool { return r.purpose != forTree })
	found = found || len(c.pending) > 0
	c.pending, c.filling.Until = c.pending[:0], until
	if found || asked {
		notify(c.Ready)
	}
	return found, more
}

func (c *copier) take(r *ring) {
	b := &c.filling
	if r.peek() && r.full() {
		b.EndingsFull = b.EndingsFull || r.purpose == forEndings
		b.TreeFull = b.TreeFull || r.purpose == forTree
	}
	if r.head-r.tail > uint64(len(r.data)/2) && r.purpose != forHandled && !r.overHalf.Swap(true) {
		notify(c.growRequests)
	}
	if kind, size := r.header(); kind == typeLost && r.purpose == forHandled {
		b.HandledLost += r.word(16)
		r.advance(size)
	} else {
		b.Records = r.take(b.Records)
	}
}

func (c *copier) enqueue(r *ring, until int64) {
	if !r.peek() {
		return
	}
	// A record that an earlier round saw is due, whatever date it carries.
	if r.tail < r.seen {
		r.next = min(r.next, until)
	}
	i := len(c.pending)
	for i > 0 && c.pending[i-1].next < r.next {
		i--
	}
	c.pending = slices.Insert(c.pending, i, r)
}

// notify puts a value in a channel, unless it has one already.
func notify(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// learnRings takes on new rings, and lets go of replaced ones that are empty.
func (c *copier) learnRings() {
	c.rings = slices.DeleteFunc(c.rings, func(r *ring) bool {
		done := r.replaced && !r.peek()
		if done {
			go c.release(r)
		}
		return done
	})
	if slices.Equal(c.known, c.rings) {
		return
	}
	c.known, c.fds = slices.Clone(c.rings), c.fds[:1]
	for _, use := range []purpose{forEndings, forHandled, forTree} {
		c.urgent = len(c.fds)
		for _, r := range c.known {
			if r.purpose == use {
				c.fds = append(c.fds, unix.PollFd{Fd: int32(r.fd), Events: unix.POLLIN})
			}
		}
	}
}
