//go:build linux

package tracer

import (
	"slices"
	"time"

	"github.com/jobcrash/jobcrash/internal/base/signals"
	"github.com/jobcrash/jobcrash/internal/capture/observation"
	"github.com/jobcrash/jobcrash/internal/linux/procfs"
)

// Some runtimes take SIGSEGV all day. The first and the latest are kept, and
// after many, no more than some a second are looked at.
const (
	firstHandled, latestHandled = 2, 4
	manyHandled                 = 16
	handledPause                = 100 * time.Millisecond
)

// signalled notes a signal that a thread is about to take.
func (t *Tracer) signalled(p *process, e event, info *siginfo) {
	number, fromOutside := info.signal().Number, t.threads[info.sender()] == nil
	t.ToldToEnd = t.ToldToEnd || p.Process == t.Root && fromOutside && signals.TellsToEnd(number)
	if p.frozen {
		return
	}
	if p.last == nil {
		p.last = map[int]*siginfo{}
	}
	if p.last[number] = info; !signals.IsFault(number) && !signals.TellsToEnd(number) {
		return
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
	p.Events = append(p.Events, picture.event(observation.Event{Time: e.time, Kind: observation.KindSignal, Signal: info.signal(), Handled: true}))
}
