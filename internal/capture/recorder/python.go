//go:build linux

package recorder

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/jobcrash/jobcrash/internal/capture/observation"
	"github.com/jobcrash/jobcrash/internal/capture/policy"
	"github.com/jobcrash/jobcrash/internal/capture/recorder/pythonroute"
	"github.com/jobcrash/jobcrash/internal/linux/perf"
	"github.com/jobcrash/jobcrash/internal/linux/pythonprobe"
	"github.com/jobcrash/jobcrash/internal/stack/procstate"
	"github.com/jobcrash/jobcrash/internal/stack/python"
)

// pythonFrames has the kernel copy the Python frames of each thread that it samples.
type pythonFrames struct {
	session  *perf.Session
	follower *pythonroute.Follower // nil until the job runs Python
}

// pythonProcess is what the follower needs to know of a process.
type pythonProcess struct {
	pythonroute.Process
	// early is the copy of a thread that calls exit, which comes ahead of its sample.
	early       []byte
	earlyThread int
}

func isInterpreter(path string) bool {
	return strings.Contains(path, "python") && python.IsInterpreter(path)
}

// interpreterFiles returns nil for a process that runs no Python. A program that holds an
// interpreter under another name gives itself away by the extensions that it loads.
func interpreterFiles(mappings []procstate.Mapping) (files []procstate.Mapping) {
	const maxFiles = 4
	found := false
	for i, m := range mappings {
		named := isInterpreter(m.Path)
		found = found || named || strings.Contains(m.Path, ".cpython-3")
		if (i == 0 || named) && len(files) < maxFiles && !slices.ContainsFunc(files, func(f procstate.Mapping) bool { return f.Path == m.Path }) {
			files = append(files, m)
		}
	}
	if !found {
		return nil
	}
	return files
}

func (t *tracker) inspectedPython(p *process, i *inspection) {
	if i.wantProgram {
		p.python.Process = pythonroute.Process{PID: p.PID, GID: i.Status.Number("Gid"), Groups: i.Status.Numbers("Groups"), Program: i.program}
	}
	t.followPython(p)
}

// mappedPython serves a process that loads its interpreter long after it began, when inspections are rare.
func (t *tracker) mappedPython(p *process, path []byte) {
	if bytes.Contains(path, []byte("python")) && (p.python.Files == nil || isInterpreter(string(path))) {
		t.followPython(p)
	}
}

func (t *tracker) followPython(p *process) {
	if t.python.session == nil || p.trusted == never || p.python.Program == (pythonprobe.Program{}) {
		return
	}
	if p.python.Files = interpreterFiles(p.Mappings); p.python.Files == nil {
		return
	}
	if t.python.follower == nil {
		session, uid := t.python.session, t.inspector.uid
		t.python.follower = pythonroute.Start(uid, func() (*pythonprobe.Probe, error) { return session.ProbePython(uid, policy.KeepsHandled) })
	}
	t.python.follower.Follow(p.python.Process)
}

// pythonLoad is how many samples take the room in a ring that a process's copies may need.
// The main thread's can be as large as a sample. Other threads have few frames, or none.
func (p *process) pythonLoad() int {
	if p.python.Files == nil {
		return 0
	}
	return 1 + len(p.threads)/8
}

// copyPython keeps a copy only with a sample of its thread, so the same rules decide on both.
func (t *tracker) copyPython(p *process, r *perf.Record) {
	ofThread := func(s observation.Sample) bool { return s.TID == r.TID }
	switch {
	case r.Time < p.trusted:
	case pythonprobe.IsHandled(r.Stack):
		// The kernel makes both at once. An older sample is of another signal, whose own copy was lost.
		const apart = int64(50 * time.Millisecond)
		for i := len(p.handled) - 1; i >= 0; i-- {
			if h := &p.handled[i]; slices.ContainsFunc(h.Samples, ofThread) {
				if !h.copied && r.Time-h.sampled < apart {
					t.holdCopy(p, h, r.Stack)
				}
				return
			}
		}
	case p.ending != nil && slices.ContainsFunc(p.ending.Samples, ofThread):
		t.keepCopy(p, &p.ending.Occasion, r.TID, r.Stack)
	default:
		p.python.early, p.python.earlyThread = slices.Clone(r.Stack), r.TID
	}
}

// holdCopy lets a copy wait in memory for as long as its sample does.
func (t *tracker) holdCopy(p *process, h *handled, raw []byte) {
	if h.copied = true; len(h.body) == 0 {
		t.keepCopy(p, &h.Occasion, h.Samples[0].TID, raw)
		return
	}
	h.python, t.held = slices.Clone(raw), t.held+len(raw)
}

func (t *tracker) keepEarlyCopy(p *process, tid int) {
	if p.python.earlyThread == tid {
		t.keepCopy(p, &p.ending.Occasion, tid, p.python.early)
		p.python.early, p.python.earlyThread = nil, 0
	}
}

func (t *tracker) keepCopy(p *process, o *observation.Occasion, tid int, raw []byte) {
	if key := p.newPart(); t.store.put(key, raw) {
		o.Memory = append(o.Memory, observation.Extent{Thread: tid, Part: key.Part})
	}
}

// concludePython notes a refusal when a process that it has cost its frames has been killed.
func (t *tracker) concludePython(p *process) {
	p.python.early = nil
	if p.python.Files == nil || p.ending.Signal == nil || t.python.follower.Refusal() == nil {
		return
	}
	gap := observation.Gap{Message: "the recorder could not copy the Python frames of processes as they ended: " + t.python.follower.Refusal().Error()}
	if summary := &t.store.summary; !slices.Contains(summary.Gaps, gap) {
		summary.Gaps = append(summary.Gaps, gap)
	}
}
