//go:build linux

package recorder

import (
	"time"

	"github.com/jobcrash/jobcrash/internal/capture/observation"
	"github.com/jobcrash/jobcrash/internal/capture/recorder/control"
	"github.com/jobcrash/jobcrash/internal/linux/perf"
	"github.com/jobcrash/jobcrash/internal/linux/procfs"
)

const maxProcesses = 16384

// tracker follows Slurm's tasks and their descendants through perf's records.
// Any other process in the cgroup, such as slurmstepd or sshd, is unknown to it,
// and its records are dropped.
type tracker struct {
	store     *store
	inspector *inspector
	kernelLog *kernelLog
	processes map[int]*process
	sends     sends
	applied   int64     // the time before which all records have been applied
	epoch     time.Time // the wall clock when the monotonic one was 0
	held      int       // bytes of samples that wait in memory
	buffer    []byte
	// setuidUnseen is set under fs.suid_dumpable=1, where no record marks a privileged exec.
	setuidUnseen bool
	trails       *perf.Session // nil unless the recorder takes looks
	failures     failures
	python       pythonFrames
	files        heldFiles
	schedule
	printing
	rawCores
	filesAtRisk
}

func newTracker(uid uint32, s *store) *tracker {
	t := &tracker{store: s, inspector: newInspector(uid), kernelLog: openKernelLog(), processes: map[int]*process{}}
	t.setuidUnseen = string(procfs.Read("/proc/sys/fs/suid_dumpable", 16)) == "1\n"
	t.taskOf = map[uint64]*process{}
	t.files = newHeldFiles()
	t.advance(0)
	return t
}

func (t *tracker) wallClock(monotonic int64) time.Time { return t.epoch.Add(time.Duration(monotonic)) }

// follow starts to follow a task. At the time held, Slurm had forked it and not yet let it run.
func (t *tracker) follow(task control.Request, held int64) {
	if p := t.admit(task.PID, held); p != nil {
		p.Parent, p.Step, p.Task, p.launching = task.Stepd, task.Step, true, true
		if task.Loan != nil {
			t.lend(p, task.Loan)
		}
	}
}

func (t *tracker) load() perf.Load {
	l := perf.Load{Processes: len(t.processes)}
	for _, p := range t.processes {
		l.Threads += len(p.threads) + p.pythonLoad()
		l.Processes += min(p.pythonLoad(), 1)
	}
	return l
}

func (t *tracker) admit(pid int, now int64) *process {
	if old := t.processes[pid]; old != nil {
		t.retire(old, now)
	}
	if len(t.processes) >= maxProcesses {
		t.store.unfollowed++
		return nil
	}
	p := &process{born: now, trusted: never, threads: map[int]bool{pid: false}}
	p.PID, p.Start, p.owner = pid, t.wallClock(now), t.store.newOwner()
	t.processes[pid] = p
	t.inspectSoon(p)
	return p
}

func (t *tracker) apply(r *perf.Record) {
	if r.Kind == perf.Lost {
		t.store.lost += r.Count
		return
	}
	if r.Kind == perf.Fork && r.PID != r.Parent {
		t.fork(r)
		return
	}
	p := t.processes[r.PID]
	if p != nil && r.Time < p.born {
		p = nil
	}
	if r.Kind == perf.Send {
		t.sends.add(r, p != nil)
	}
	if p == nil {
		return
	}
	switch r.Kind {
	case perf.Fork:
		p.threads[r.TID] = false
	case perf.Exec:
		t.exec(p, r.Time)
	case perf.Map:
		p.loading = false
		t.holdFile(p, p.addMapping(r), r)
		t.inspectContained(p)
		t.mappedPython(p, r.Path)
		t.mappedGPUDriver(p, r.Path)
		t.noteRanks(p)
	case perf.Gone:
		t.gone(p, r)
	case perf.Prctl:
		if dumpable, sets := r.SetsDumpable(); sets {
			t.setDumpable(p, dumpable)
		}
	case perf.Deliver, perf.Exit, perf.Copy:
		t.sample(p, r)
	}
}

func (t *tracker) fork(r *perf.Record) {
	parent := t.processes[r.Parent]
	if parent == nil || r.Time < parent.born {
		// If the pid is being followed, the process that had it has ended unseen.
		if old := t.processes[r.PID]; old != nil && old.born < r.Time {
			t.retire(old, r.Time)
		}
		return
	}
	p := t.admit(r.PID, r.Time)
	if p == nil {
		return
	}
	p.NoteFork(&parent.Tracked)
	p.launching, p.trusted, p.undumpable = parent.launching, parent.trusted, parent.undumpable
	p.Mappings, p.sharedMappings, parent.sharedMappings = parent.Mappings, true, true
	p.apart = parent.apart
	t.inherit(p, parent)
}

func (t *tracker) exec(p *process, now int64) {
	t.discard(p)
	t.leaveFiles(p, false)
	// By its first exec, a task has taken the user's ids for good. Anything else that
	// Slurm forks, such as another plugin's helper, may still be root's.
	if t.setuidUnseen {
		p.trusted = never
	} else if p.launching && p.Task {
		p.trusted = now
	}
	p.NoteExec()
	p.notedDir = ""
	p.Output, p.output, p.errors = observation.Output{}, nil, observation.Errors{}
	p.image, p.launching = image{owner: t.store.newOwner(), loading: true}, false
	clear(p.threads)
	p.threads[p.PID] = false
	t.inspectSoon(p)
}

func (t *tracker) gone(p *process, r *perf.Record) {
	// When an exec leaves a process non-dumpable (setuid, setgid, unreadable), the
	// kernel reports an exit before it maps the program. Unlike /proc, this cannot
	// come too late.
	if p.loading && p.ending == nil {
		p.loading, p.trusted = false, never
		return
	}
	sampled, known := p.threads[r.TID]
	delete(p.threads, r.TID)
	// A thread may also end by itself, so one without a sample counts only if
	// a ring has been full.
	if known && !sampled && r.Time >= p.trusted && t.store.ringFull && (p.ending != nil || len(p.threads) == 0) {
		p.LostThreads++
		t.store.lostThreads++
	}
	if len(p.threads) == 0 {
		t.retire(p, r.Time)
	}
}

// setDumpable forgets a process that makes itself non-dumpable. If it undoes that, it is trusted after its next inspection.
func (t *tracker) setDumpable(p *process, dumpable bool) {
	if p.undumpable && dumpable {
		t.inspectSoon(p)
	}
	if p.undumpable = !dumpable; p.undumpable {
		t.distrust(p)
	}
}

// distrust erases what has been kept of a process, and keeps no more.
func (t *tracker) distrust(p *process) {
	p.trusted = never
	t.store.erase(p.owner)
	t.discard(p)
}

func (t *tracker) noteRanks(p *process) {
	t.store.summary.Ranks = t.store.summary.Ranks || p.LinksMPI || p.RankVariable
	t.startTrail(p)
}

// recheckAll is called when records of the process tree may be missing. Any process may
// have run a setuid program unseen, so none is trusted until its next inspection.
func (t *tracker) recheckAll() {
	t.store.treeLost = true
	for _, p := range t.processes {
		p.trusted = never
		t.inspectSoon(p)
	}
}

// advance notes that all records before a time have been applied, and retires the
// processes that had vanished by then without one.
func (t *tracker) advance(until int64) {
	t.applied, t.epoch = until, time.Now().Round(0).Add(-time.Duration(perf.Now()))
	for p, when := range t.vanished {
		if when <= until {
			t.retire(p, when)
		}
	}
}

// retire stops following a process that ended at the given time, or with 0, one
// that outlives the recorder.
func (t *tracker) retire(p *process, when int64) {
	delete(t.processes, p.PID)
	delete(t.vanished, p)
	if when != 0 {
		p.End = t.wallClock(when)
	}
	t.conclude(p)
	t.leaveCoreFolder(p)
	t.stopLooking(p)
	t.failures.noteEnd(p)
	t.keepOutput(p)
	// A process that is not trusted is kept only for samples that were taken while it was.
	known := p.trusted != never || p.ending != nil || len(p.handled) > 0 || len(p.Output.Text) > 0 && p.launching
	if c, keep := t.store.kept.Classify(&p.Tracked); keep && known {
		if key := p.newPart(); p.argsPart == 0 && len(p.arguments) > 0 && t.store.put(key, p.arguments) {
			p.argsPart = key.Part
		}
		t.save(p, c)
		t.store.kept.Add(p.owner, c)
		t.leaveFiles(p, true)
	} else {
		t.discard(p)
		t.leaveFiles(p, false)
	}
	// Its children still point to it, so what it holds is freed here.
	p.Process, p.threads, p.handled, p.sightings, p.ending, p.printer = observation.Process{}, nil, nil, nil, nil, printer{}
}
