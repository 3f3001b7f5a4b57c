//go:build linux

package gather

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/phrase"
	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
	"github.com/jobcrash/jobcrash/internal/stack/procstate"
	"github.com/jobcrash/jobcrash/internal/stack/python"
	"github.com/jobcrash/jobcrash/internal/stack/symbols"
	"github.com/jobcrash/jobcrash/internal/stack/unwind"
)

// addSnapshot unwinds every thread of s and adds the result to p.
func (g *gatherer) addSnapshot(p *archive.Process, source string, s *procstate.Snapshot) (*archive.Snapshot, *symbols.Space) {
	space := g.addModules(p, s)
	out := archive.Snapshot{Source: source, Time: s.Taken, Signal: convertSignal(s.Signal)}
	for i, stack := range g.unwindThreads(p.PID, space, s) {
		if i == 0 && stack.Fault != nil {
			out.Fault, out.FaultFrame = convertSignal(stack.Fault), stack.FaultAt
		}
		out.Threads = append(out.Threads, archive.Thread{ID: s.Threads[i].TID, Stack: g.AddStack(g.convertStack(stack))})
	}
	locateFault(&out, s)
	p.Snapshots = append(p.Snapshots, out)
	return &p.Snapshots[len(p.Snapshots)-1], space
}

// unwindThreads returns the stack of each thread, with its Python frames.
func (g *gatherer) unwindThreads(pid int, space *symbols.Space, s *procstate.Snapshot) []unwind.Stack {
	stacks, evaluating := make([]unwind.Stack, len(s.Threads)), false
	for i, t := range s.Threads {
		stacks[i] = unwind.Thread(space, s, t)
		evaluating = evaluating || stacks[i].Truncated ||
			slices.ContainsFunc(stacks[i].Frames, func(f unwind.Frame) bool { return python.Evaluates(f.Function) })
	}
	// This comes second, as a compressed core allows only so many reads out of order.
	interpreted := python.Read(space, s)
	if interpreted == nil {
		return stacks
	}
	for i, t := range s.Threads {
		stacks[i] = interpreted.Merge(t.TID, stacks[i])
	}
	// A process's core comes after its samples, and makes up for them.
	if evaluating {
		if g.missingPython == nil {
			g.missingPython = map[int]error{}
		}
		g.missingPython[pid] = interpreted.Missing
	}
	return stacks
}

// noteMissingPython notes one gap for all the processes that lack Python frames for one reason.
func (g *gatherer) noteMissingPython() {
	pids := map[string][]int{}
	for pid, err := range g.missingPython {
		if errors.Is(err, python.ErrNoMemory) {
			err = fmt.Errorf("%w; whole cores, 'jobcrash run' and 'jobcrash snapshot' have it", err)
		}
		if err != nil {
			pids[err.Error()] = append(pids[err.Error()], pid)
		}
	}
	for _, why := range slices.Sorted(maps.Keys(pids)) {
		slices.Sort(pids[why])
		g.AddGap("", "Python frames of pid %s are missing: %s", phrase.Ranges(pids[why], 8), why)
	}
}

// addModules adds the modules that s has mapped to those of p.
func (g *gatherer) addModules(p *archive.Process, s *procstate.Snapshot) *symbols.Space {
	space := g.symbols.Space(s)
	var modules []int
	if p.Modules != archive.None {
		modules = append(modules, g.ModuleSets[p.Modules]...)
	}
	for _, loaded := range space.Modules() {
		modules = append(modules, g.moduleIndex(loaded.Module))
	}
	p.Modules = g.AddModuleSet(modules)
	return space
}

func (g *gatherer) convertStack(s unwind.Stack) archive.Stack {
	frames := make([]archive.Frame, len(s.Frames))
	for i, f := range s.Frames {
		frames[i] = archive.Frame{
			Module: archive.None, Offset: f.PC, Function: f.Function, File: f.File, Line: f.Line,
			Inlined: f.Inlined, Trampoline: f.Trampoline, Method: f.Method, Python: f.Python,
		}
		if f.Module != nil {
			frames[i].Module, frames[i].Offset = g.moduleIndex(f.Module), f.Offset
		}
	}
	if s.Omitted > 0 {
		frames[s.OmittedAt].Skipped = s.Omitted
	}
	return archive.Stack{Frames: frames, Truncated: s.Truncated}
}

func convertSignal(s *procstate.Signal) *archive.Signal {
	if s == nil {
		return nil
	}
	out := &archive.Signal{Number: s.Number, Code: s.Code}
	if s.HasAddress {
		out.Address = new(s.Address)
	}
	return out
}

func (g *gatherer) moduleIndex(m *symbols.Module) int {
	i, ok := g.modules[m]
	if !ok {
		i = len(g.Modules)
		g.modules[m] = i
		g.Modules = append(g.Modules, archive.Module{Path: m.Path, BuildID: m.BuildID})
	}
	return i
}

// describeModules reads what MPI libraries and launchers say of themselves.
func (g *gatherer) describeModules() {
	for m, i := range g.modules {
		if build, ok := mpi.ReadBuild(m); ok {
			g.Modules[i].MPI = new(archive.MPIBuild(build))
		}
	}
	byIndex := g.modulesInOrder()
	for _, p := range g.Processes {
		if mpi.StartsRanks(p.Executable) {
			// Most keep it in a library. Each is asked once.
			for _, i := range g.ModuleSets[p.Modules] {
				if byIndex[i] != nil {
					g.Modules[i].Version, byIndex[i] = mpi.LauncherVersion(byIndex[i]), nil
				}
			}
		}
	}
}

func (g *gatherer) modulesInOrder() []*symbols.Module {
	ordered := make([]*symbols.Module, len(g.modules))
	for m, i := range g.modules {
		ordered[i] = m
	}
	return ordered
}
