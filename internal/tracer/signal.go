//go:build linux

package tracer

import (
	"slices"
	"time"

	"github.com/jobcrash/jobcrash/internal/procfs"
	"github.com/jobcrash/jobcrash/internal/recording"
	"github.com/jobcrash/jobcrash/internal/signals"
)

// Some runtimes take SIGSEGV all day. The first and the latest are kept, and
// after many, no more than some a second are looked at.
const (
	firstHandled, latestHandled = 2, 4
	manyHandled                 = 16
	handledPause                = 100 * time.Millisecond
)

// signalled reports whether the signal is to be delivered.
func (t *Tracer) signalled(p *process, e event, info *siginfo) bool {
	number, fromOutside := info.signal().Number, t.threads[info.sender()] == nil
	t.ToldToEnd = t.ToldToEnd || p.Process == t.Root && fromOutside && signals.TellsToEnd(number)
	// A handler often ends by sending its signal again. That is no echo, though the
	// front's is one if the command chose its whole group.
	if p.Process == t.Root && t.deliverer.isEcho(number, info.sender() == t.front, e.time) && fromOutside {
		return false
	}
	if p.frozen {
		return true
	}
	if p.last == nil {
		p.last = map[int]*siginfo{}
	}
	if p.last[number] = info; !signals.IsFault(number) && !signals.TellsToEnd(number) {
		return true
	}
	status := procfs.ReadStatus(e.tid)
	if status.HasSignal("SigCgt", number) {
		t.handled(p, e, info)
	} else if signals.IsFault(number) && !status.HasSignal("SigIgn", number) && p.fatal == 0 {
		p.fatal = e.tid
	} else if signals.TellsToEnd(number) && !status.HasSignal("SigIgn", number) {
		// A launcher's SIGKILL on the heels of this signal would let the thread skip its last stop.
		if p.describe(e.tid); p.linksMPI {
			t.Ranks = true
			t.handled(p, e, info)
		}
	}
	return true
}

func (t *Tracer) handled(p *process, e event, info *siginfo) {
	if p.handled++; p.handled > manyHandled && len(p.Events) > 0 && e.time.Sub(p.Events[len(p.Events)-1].Time) < handledPause {
		return
	}
	raw, ok := readThread(e.tid)
	if !ok {
		return
	}
	picture := newPicture(e.tid, procfs.ReadRegions(e.tid, "maps"), t.Modules)
	picture.add(raw, true)
	picture.readHeap()
	if len(p.Events) == firstHandled+latestHandled {
		p.Events = slices.Delete(p.Events, firstHandled, firstHandled+1)
	}
	p.Events = append(p.Events, picture.event(recording.Event{Time: e.time, Kind: recording.KindSignal, Signal: info.signal(), Handled: true}))
}

// deliverer keeps a signal from reaching the command twice. The front passes on
// what it gets, and cannot know that the sender chose the whole process group.
type deliverer [65]struct {
	fromFront bool
	time      time.Time
}

func (d *deliverer) isEcho(number int, fromFront bool, now time.Time) bool {
	last := &d[number]
	if last.fromFront != fromFront && now.Sub(last.time) < 500*time.Millisecond {
		last.time = time.Time{}
		return true
	}
	last.fromFront, last.time = fromFront, now
	return false
}
