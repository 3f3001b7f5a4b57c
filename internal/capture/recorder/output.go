//go:build linux

package recorder

import (
	"cmp"
	"time"

	"github.com/jobcrash/jobcrash/internal/capture/observation"
	"github.com/jobcrash/jobcrash/internal/linux/perf"
)

// printing is what the job's processes have printed to places that cannot be read later.
type printing struct {
	tails observation.Tails
	// joined has, for a task's standard output, the stream of its errors. A file would hold both.
	joined    map[uint64]uint64
	writes    []perf.Write // read from the rings, and not yet applied
	lostUntil int64        // writes just before this time have been overwritten
	noOutput  error        // why no write is seen
}

// printer is what one process has printed to.
type printer struct {
	output           *observation.Tail
	lastWrite        int64
	declared, joined uint64 // a task's standard error and output
}

// applyWrites applies the writes up to a time, so that each finds its process as it then was.
func (t *tracker) applyWrites(until int64) {
	for ; len(t.writes) > 0 && t.writes[0].Time <= until; t.writes = t.writes[1:] {
		w := &t.writes[0]
		if w.AfterLoss {
			t.lostUntil = w.Time
		}
		// Before its first exec a task prints only why Slurm could not start it.
		if p := t.processes[w.PID]; p != nil && w.Time >= p.born && (w.Time >= p.trusted || p.Task && p.launching) {
			t.wrote(p, w)
		}
	}
	if len(t.writes) == 0 {
		t.writes = nil // frees their bytes
	}
}

func (t *tracker) wrote(p *process, w *perf.Write) {
	if w.Declares {
		if p.Task && p.launching {
			t.declare(p, w)
		}
		return
	}
	tail := t.tails.Of(cmp.Or(t.joined[w.Stream], w.Stream))
	if w.Missed > 0 || w.AfterLoss {
		tail.Skip(max(w.Missed, 1))
	}
	tail.Add(w.Data)
	if p.lastWrite = w.Time; p.output == nil || w.Descriptor == 2 {
		p.output = tail
	}
}

// declare takes a task's standard error, and then its standard output.
func (t *tracker) declare(p *process, w *perf.Write) {
	if p.declared == 0 {
		p.declared = w.Stream
	} else if w.Stream != p.declared {
		if t.joined == nil {
			t.joined = map[uint64]uint64{}
		}
		t.joined[w.Stream], p.joined = p.declared, w.Stream
	}
}

// keepOutput gives a process that has ended the text of its output, if it failed.
func (t *tracker) keepOutput(p *process) {
	delete(t.joined, p.joined)
	if p.Status != nil && *p.Status == 0 || p.Status == nil && !p.Task {
		p.Output = observation.Output{}
		return
	}
	if p.output == nil && p.declared != 0 {
		p.output = t.tails.Of(p.declared)
	}
	p.output.CopyTo(&p.Output)
	if t.noOutput != nil {
		p.Output.Missed = "the recorder could not copy it (" + t.noOutput.Error() + ")"
	} else if max(p.born, p.lastWrite) < t.lostUntil && p.End.Sub(t.wallClock(t.lostUntil)) < time.Second {
		p.Output.Missed = "other processes printed too much at the same moment"
	}
}
