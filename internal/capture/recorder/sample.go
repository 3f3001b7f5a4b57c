//go:build linux

package recorder

import (
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jobcrash/jobcrash/internal/base/signals"
	"github.com/jobcrash/jobcrash/internal/capture/observation"
	"github.com/jobcrash/jobcrash/internal/linux/perf"
	"github.com/jobcrash/jobcrash/internal/stack/procstate"
)

const (
	// Some runtimes take SIGSEGV all day. Of a process's handled signals, the
	// first and the latest are kept, and the latest reach the disk only now and then.
	firstHandled  = 2
	latestHandled = 4
	maxHeld       = 2 << 20
	saveInterval  = int64(time.Second)

	maxThreads = 4096 // samples of one process
)

// handled is a signal that a handler took.
type handled struct {
	observation.Occasion
	body []byte // the sample, until it is written
}

// ending is the end of a process, from its first thread's last sample on.
type ending struct {
	observation.Occasion
	led      bool  // the first sample is of the thread that ended the process
	globals  []int // the threads' ids as the kernel's own events give them
	began    int64
	unwanted bool
}

func (t *tracker) sample(p *process, r *perf.Record) {
	if !r.Handled {
		p.threads[r.TID] = true
	}
	if r.Kind == perf.Deliver && !r.Handled && dumpsCore(r.Signal) {
		t.countCore(p)
	}
	if r.Time < p.trusted {
		p.loading = false
		return
	}
	// A static rank maps no libmpi, and may not have lived to be inspected.
	if !p.rankVariable && r.TID == p.PID && p.static() && hasRankVariable(r.Stack) {
		p.rankVariable = true
		t.foundRank(p)
	}
	var o *observation.Occasion
	if r.Handled {
		o = t.handle(p, r)
	} else {
		o = t.end(p, r)
	}
	if r.Kind == perf.Deliver && signals.IsFault(r.Signal) && len(o.Samples) > 0 {
		t.visitFault(p, r, o.Samples[0].Part)
	}
}

func encode(r *perf.Record, into []byte) []byte {
	return append(r.AppendRegisters(into[:0]), r.Stack...)
}

func (t *tracker) handle(p *process, r *perf.Record) *observation.Occasion {
	h := handled{}
	h.Event = observation.Event{
		Time: t.wallClock(r.Time), Kind: observation.KindSignal, Handled: true,
		Signal: &procstate.Signal{Number: r.Signal, Code: r.Code},
	}
	if len(p.handled) == firstHandled+latestHandled {
		old := p.handled[firstHandled]
		p.handled = slices.Delete(p.handled, firstHandled, firstHandled+1)
		t.held, h.body = t.held-len(old.body), old.body[:0]
		t.store.forget(p.owner, old.Occasion)
	}
	if r.Registers != nil {
		h.Samples, h.body = []observation.Sample{{TID: r.TID, Part: p.newPart().Part}}, encode(r, h.body)
		t.held += len(h.body)
	}
	p.handled, p.faulted = append(p.handled, h), p.faulted || signals.IsFault(r.Signal)
	if t.held > maxHeld || r.Time-p.saved > saveInterval {
		p.saved = r.Time
		t.save(p, classRunning)
	}
	return &p.handled[len(p.handled)-1].Occasion
}

func (t *tracker) end(p *process, r *perf.Record) *observation.Occasion {
	e := p.ending
	if e == nil {
		e = &ending{began: r.Time}
		e.Event = observation.Event{Time: t.wallClock(r.Time), Kind: observation.KindExit, Signal: &procstate.Signal{Number: signals.KILL}}
		p.ending = e
		if r.Signal == signals.KILL {
			t.visitRanks(r.Time)
		}
	}
	// A thread that exits or faults has the kernel send SIGKILL to the others.
	leads := !e.led && (r.Kind == perf.Exit || r.Signal != signals.KILL)
	if leads {
		e.led, e.Signal = true, &procstate.Signal{Number: r.Signal, Code: r.Code}
		if r.Kind == perf.Exit {
			e.Signal, e.ExitCode = nil, r.ExitCode()
			e.unwanted = e.ExitCode == 0 && !p.isKey()
		}
	}
	if e.unwanted || r.Registers == nil {
		return &e.Occasion
	}
	if len(e.globals) == maxThreads && r.TID != p.PID {
		p.LostThreads++
		return &e.Occasion
	}
	e.globals = append(e.globals, r.GlobalTID)
	t.buffer = encode(r, t.buffer)
	key := p.newPart()
	if !t.store.put(key, t.buffer) {
		p.LostThreads++
		return &e.Occasion
	}
	place := len(e.Samples)
	if leads || !e.led && r.TID == p.PID {
		place = 0
	}
	e.Samples = slices.Insert(e.Samples, place, observation.Sample{TID: r.TID, Part: key.Part})
	if leads && e.Signal != nil && dumpsCore(r.Signal) {
		// Writing the core can take minutes, which the recorder may not survive.
		t.store.summary.Faults = true
		t.save(p, classRunning)
	}
	return &e.Occasion
}

func dumpsCore(signal int) bool { return signals.IsFault(signal) || signal == signals.QUIT }

// conclude works out how a process ended.
func (t *tracker) conclude(p *process) {
	e := p.ending
	if e == nil {
		return
	}
	status := uint32(e.ExitCode) << 8
	p.Status = &status
	summary := &t.store.summary
	if e.Signal != nil {
		if !e.led {
			t.explainKill(p, e)
		}
		status = uint32(e.Signal.Number)
		_, err := strconv.Atoi(p.Step)
		summary.Killed = summary.Killed || p.Task || err == nil
	}
	summary.Faults = summary.Faults || p.failedByFault()
	summary.OOM = summary.OOM || p.OOMKilled
}

func (t *tracker) explainKill(p *process, e *ending) {
	if resident, ok := t.kernelLog.victim(e.globals); ok {
		p.OOMKilled, p.PeakMemory = true, max(p.PeakMemory, resident)
		return
	}
	s, ok := t.sends.latest(e.globals, p.born, e.began)
	// If a handler took the signal, then another has ended the process.
	if !ok || slices.ContainsFunc(p.handled, func(h handled) bool {
		return h.Signal.Number == s.signal && !h.Time.Before(t.wallClock(s.time).Add(-time.Millisecond))
	}) {
		return
	}
	e.Signal.Number, e.Signal.Code = s.signal, s.code
	// The kernel raises its own signals in whichever process happens to be running.
	if s.code != procstate.CodeKernel && s.signal != int(unix.SIGPIPE) {
		p.KilledBy = s.sender
	}
}

func (p *process) failed() bool { return p.Status != nil && *p.Status != 0 }

func (p *process) failedByFault() bool {
	return p.failed() && (p.faulted || dumpsCore(int(*p.Status&0x7f)))
}

// save writes the process as it now is.
func (t *tracker) save(p *process, c class) {
	entry := &observation.Entry{Process: p.Process, Class: int(c), ArgsPart: p.argsPart, EnvPart: p.envPart}
	for i := range p.handled {
		h := &p.handled[i]
		if len(h.body) > 0 {
			t.store.put(observation.Key{Owner: p.owner, Part: h.Samples[0].Part}, h.body)
			t.held, h.body = t.held-len(h.body), nil
		}
		entry.Occasions = append(entry.Occasions, h.Occasion)
	}
	if p.ending != nil {
		entry.Occasions = append(entry.Occasions, p.ending.Occasion)
	}
	t.store.describe(p.owner, entry)
}

// discard forgets the samples of the process's present program.
func (t *tracker) discard(p *process) {
	for _, h := range p.handled {
		t.held -= len(h.body)
	}
	p.handled, p.ending, p.argsPart, p.envPart = nil, nil, 0, 0
	t.store.drop(p.owner)
}
