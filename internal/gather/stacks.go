//go:build linux

package gather

import (
	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/mpi"
	"github.com/jobcrash/jobcrash/internal/snapshot"
	"github.com/jobcrash/jobcrash/internal/symbols"
	"github.com/jobcrash/jobcrash/internal/unwind"
)

// addSnapshot unwinds every thread of s and adds the result to p.
func (g *gatherer) addSnapshot(p *archive.Process, source string, s *snapshot.Snapshot) (*archive.Snapshot, *symbols.Space) {
	space := g.addModules(p, s)
	out := archive.Snapshot{Source: source, Time: s.Taken, Signal: convertSignal(s.Signal)}
	for i, t := range s.Threads {
		stack := unwind.Thread(space, s, t)
		if i == 0 && stack.Fault != nil {
			out.Fault, out.FaultFrame = convertSignal(stack.Fault), stack.FaultAt
		}
		out.Threads = append(out.Threads, archive.Thread{ID: t.TID, Stack: g.AddStack(g.convertStack(stack))})
	}
	locateFault(&out, s)
	p.Snapshots = append(p.Snapshots, out)
	return &p.Snapshots[len(p.Snapshots)-1], space
}

// addModules adds the modules that s has mapped to those of p.
func (g *gatherer) addModules(p *archive.Process, s *snapshot.Snapshot) *symbols.Space {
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
			Inlined: f.Inlined, Trampoline: f.Trampoline, Method: f.Method,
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

func convertSignal(s *snapshot.Signal) *archive.Signal {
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
		if mpi.IsLauncher(p.Executable) || mpi.IsProxy(p.Executable) {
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
