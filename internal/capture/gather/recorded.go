//go:build linux

package gather

import (
	"io"
	"path"
	"runtime"
	"slices"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/signals"
	"github.com/jobcrash/jobcrash/internal/capture/observation"
	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
	"github.com/jobcrash/jobcrash/internal/stack/procstate"
)

func (g *gatherer) readRecording(record *io.SectionReader) {
	if len(g.request.Journal.Steps)+g.request.Journal.Dropped == 0 {
		return // nothing ran here
	}
	for _, gap := range g.request.Summary.Gaps {
		g.AddGap(gap.Setting, "%s", gap.Message)
	}
	if record.Size() == 0 {
		return
	}
	var err error
	if g.recorded, err = observation.Read(record, record.Size()); err != nil {
		g.AddGap("", "the recording is damaged, so some processes may be missing: %v", err)
	}
}

// diedDumping reports whether a process ended by a signal that makes a core.
func diedDumping(p *observation.Process) bool {
	if p.Status == nil {
		return false
	}
	signal := archive.Status(*p.Status).Signal()
	return signals.IsFault(signal) || signal == signals.QUIT
}

func (g *gatherer) addRecorded() {
	// Slurm saw the true status of a task, which the recorder can only infer.
	taskExits, taskRanks := map[int]*archive.Exit{}, map[int]*archive.Rank{}
	for _, s := range g.Steps {
		for _, t := range s.Tasks {
			taskExits[t.PID], taskRanks[t.PID] = t.Exit, &archive.Rank{Number: t.ID, Size: s.TaskCount, Variable: "SLURM_PROCID"}
		}
	}
	for _, r := range g.recorded {
		p := archive.Process{
			PID: r.PID, Parent: r.Parent, Start: r.Start, Step: r.Step, Executable: r.Executable, Modules: archive.None,
			Dir: r.Dir, CPUs: r.CPUs, PeakMemory: r.PeakMemory, Limits: g.ownLimits(r),
		}
		g.setStrings(&p, r.Args, r.Env)
		if r.Task && p.Rank == nil {
			p.Rank = taskRanks[r.PID] // it died before its environment could be read
		}
		if r.Status != nil {
			p.Exit = &archive.Exit{Time: r.End, Status: archive.Status(*r.Status), OOM: r.OOMKilled, Killer: r.KilledBy}
		}
		if exit := taskExits[r.PID]; r.Task && exit != nil && p.Exit != nil {
			p.Exit.Status = exit.Status
		} else if r.Task && exit != nil {
			p.Exit = exit
		}
		for _, e := range r.Events {
			g.addEvent(&p, r, e)
		}
		if r.End.IsZero() && len(r.Events) == 0 {
			g.AddGap("", "pid %d (%s) has no stack: it was not seen to end", r.PID, path.Base(r.Executable))
		} else if r.End.IsZero() && r.Status != nil {
			g.AddGap("", "some threads of pid %d (%s) have no stack: they were not seen to end", r.PID, path.Base(r.Executable))
		}
		if p.Modules == archive.None {
			g.addModules(&p, &procstate.Snapshot{
				Arch: procstate.Arch(runtime.GOARCH), Taken: r.End, Mappings: r.Mappings, Memory: procstate.Segments{},
			})
		}
		g.Processes = append(g.Processes, p)
	}
}

func (g *gatherer) addEvent(p *archive.Process, r *observation.Process, e observation.Event) {
	s, err := e.Load()
	if err != nil {
		g.AddGap("", "a sample of pid %d is unreadable: %v", r.PID, err)
		return
	}
	if len(s.Threads) == 0 {
		return
	}
	s.Taken, s.Signal = e.Time, e.Signal
	added, space := g.addSnapshot(p, g.source, s)
	if added.Handled, added.Live = e.Handled, e.Kind == observation.KindLive; added.Live {
		added.State = stateOf(space, s)
	}
	if !g.request.Capture.StacksOnly {
		g.images = append(g.images, e.Load)
		added.Image, g.Memory = len(g.images), archive.MemoryItem(g.ID)
	}
}

func (g *gatherer) setStrings(p *archive.Process, args, environ []string) {
	p.Rank = mpi.Rank(getenv(environ))
	p.Args, p.Env = args, g.AddEnv(environ)
}

// ownLimits returns the limits that a process did not inherit from its step.
func (g *gatherer) ownLimits(r *observation.Process) (own []archive.Limit) {
	step := g.namedStep(r.Step)
	for _, l := range r.Limits {
		if step == nil || !slices.Contains(step.Limits, l) {
			own = append(own, archive.Limit(l))
		}
	}
	return own
}
