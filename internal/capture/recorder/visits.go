//go:build linux

package recorder

import (
	"cmp"
	"runtime"
	"time"

	"github.com/jobcrash/jobcrash/internal/capture/observation"
	"github.com/jobcrash/jobcrash/internal/linux/perf"
	"github.com/jobcrash/jobcrash/internal/stack/procstate"
)

// A program is first inspected when most short commands have ended, and then
// ever more rarely, since each visit takes a CPU from the job.
const (
	firstVisit     = int64(10 * time.Millisecond)
	longestBetween = int64(time.Minute)
	maxFaultVisits = 8 // for one program, but for its fatal fault
)

// visits is when a process is inspected.
type visits struct {
	due, interval int64
	underWay      bool
	faultVisits   int
}

// schedule is when any is.
type schedule struct {
	nextVisit, ranksVisited int64
	vanished                map[*process]int64
}

func (t *tracker) visitSoon(p *process) {
	p.due, p.interval, p.faultVisits = perf.Now()+firstVisit, firstVisit, 0
	t.nextVisit = min(t.nextVisit, p.due)
}

// inspectDue starts the visits that are due, and returns the time until the next.
func (t *tracker) inspectDue() time.Duration {
	now := perf.Now()
	if now >= t.nextVisit {
		t.nextVisit = never
		for _, p := range t.processes {
			// A little early will do, so that the ranks share one wake-up.
			if p.due-p.interval/4 <= now {
				if p.underWay || t.ask(t.inspector.routine, t.question(p)) {
					p.interval = min(4*p.interval, longestBetween)
				}
				p.due = now + p.interval
			}
			t.nextVisit = min(t.nextVisit, max(p.due, now+firstVisit))
		}
	}
	return time.Duration(t.nextVisit - now)
}

func (t *tracker) question(p *process) *inspection {
	i := &inspection{process: p, owner: p.owner, pid: p.PID, tid: p.PID}
	if p.envPart == 0 && !p.launching {
		i.wantStrings = maxStrings
	}
	if _, alive := p.threads[p.PID]; !alive {
		for i.tid = range p.threads {
			break
		}
	}
	return i
}

func (t *tracker) ask(queue chan<- *inspection, i *inspection) bool {
	select {
	case queue <- i:
		i.process.underWay = true
		return true
	default:
		return false
	}
}

// visitFault reads a process while its handler runs or its core is written. If the
// stack has overflowed, the sample has none of it: the copy began at a missing page.
func (t *tracker) visitFault(p *process, r *perf.Record, sample uint32) {
	if p.faultVisits++; p.faultVisits > maxFaultVisits && r.Handled {
		return
	}
	i := t.question(p)
	i.sample = sample
	sp, frame := r.Register(procstate.Arch(runtime.GOARCH).SP()), r.Register(perf.FramePointer)
	if len(r.Stack) == 0 {
		i.wantMemory = append(i.wantMemory, sp)
	}
	// Above a large automatic array, the frame pointer may show where the callers are.
	const largestFrame = 64 << 30
	if frame > sp+uint64(len(r.Stack)) && frame-sp < largestFrame && (len(r.Stack) > 0 || frame-sp > perf.StackSize/2) {
		const savedRegisters = 512
		i.wantMemory = append(i.wantMemory, frame-savedRegisters)
	}
	t.ask(t.inspector.urgent, i)
}

// visitRanks reads the sizes of the living ranks when a process is killed, as that
// may be the OOM killer's work.
func (t *tracker) visitRanks(now int64) {
	if now-t.ranksVisited < int64(time.Second) {
		return
	}
	t.ranksVisited = now
	for _, p := range t.processes {
		if p.ending == nil && (p.Task || p.IsRank()) {
			t.ask(t.inspector.urgent, t.question(p))
		}
	}
}

// learnAll takes in the answers so far, which are older than any record to come.
func (t *tracker) learnAll() {
	for range len(t.inspector.results) {
		t.learn(<-t.inspector.results)
	}
}

func (t *tracker) learn(i *inspection) {
	p := i.process
	p.underWay = false
	if t.processes[i.pid] != p || p.owner != i.owner {
		return
	}
	switch {
	case i.standing == absent:
		if t.vanished == nil {
			t.vanished = map[*process]int64{}
		}
		t.vanished[p] = i.time
	case p.launching || p.loading || p.undumpable:
	case i.standing == privileged:
		t.distrust(p)
	case i.standing == ordinary:
		p.trusted = min(p.trusted, i.time)
		t.adopt(p, i)
		t.review(p, i.Status)
	}
}

func (t *tracker) adopt(p *process, i *inspection) {
	p.NoteDescription(i.Description)
	t.noteRanks(p)
	put := func(body []byte) uint32 {
		if key := p.newPart(); len(body) > 0 && t.store.put(key, body) {
			return key.Part
		}
		return 0
	}
	if p.envPart == 0 && len(i.Args) > 0 {
		p.argsPart, p.envPart = cmp.Or(p.argsPart, put(i.Args)), put(i.Env)
	}
	if o := p.occasionOf(i.sample); o != nil {
		for _, segment := range i.memory {
			o.Memory = append(o.Memory, observation.Extent{Address: segment.Address, Part: put(segment.Data)})
		}
	}
}

func (p *process) occasionOf(sample uint32) *observation.Occasion {
	has := func(o *observation.Occasion) bool { return len(o.Samples) > 0 && o.Samples[0].Part == sample }
	for i := range p.handled {
		if o := &p.handled[i].Occasion; has(o) {
			return o
		}
	}
	if p.ending != nil && has(&p.ending.Occasion) {
		return &p.ending.Occasion
	}
	return nil
}
