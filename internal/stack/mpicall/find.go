package mpicall

import (
	"cmp"

	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
	"github.com/jobcrash/jobcrash/internal/stack/mpicall/dataflow"
	"github.com/jobcrash/jobcrash/internal/stack/procstate"
	"github.com/jobcrash/jobcrash/internal/stack/unwind"
)

// findCall returns the frame that the program's MPI call made, and the call's name. If a callback
// or a signal's handler has made a call on top of another, the thread waits in the later one.
func (t *thread) findCall() (top int, name string) {
	for i, f := range t.frames {
		if f.Module == nil || f.Trampoline {
			if name != "" {
				break
			}
			continue
		}
		m := t.module(f.Module)
		call := cmp.Or(t.calledAs(i).Call, m.bindingAt(f.Offset).Call)
		if call == "" && name == "" && m.runtime && i+1 < len(t.frames) && !t.inRuntime(i+1) {
			call = t.jumpedThrough(i)
		}
		// A profiler wraps the library's call in one of its own. Anything else outside the library is the program.
		if _, wraps := signatures()[call]; name != "" && !m.runtime && t.inRuntime(top) && !wraps {
			break
		}
		if call != "" {
			top, name = i, call
		}
	}
	return top, name
}

func (t *thread) inRuntime(i int) bool {
	return t.frames[i].Module != nil && t.module(t.frames[i].Module).runtime
}

func interrupted(f unwind.Frame) bool {
	return f.Method == unwind.ByRegisters || f.Method == unwind.BySignal
}

// callOf returns the target of the call that made frame i, and the module that it is named in.
func (t *thread) callOf(i int) (*module, dataflow.Target) {
	if i+1 == len(t.frames) || t.snapshot.Arch != procstate.AMD64 {
		return nil, dataflow.Target{}
	}
	caller := t.frames[i+1]
	// A frame pointer leads past functions that keep none.
	if caller.Module == nil || caller.Trampoline || caller.Method != unwind.ByCFI && caller.Method != unwind.ByReturnAddress {
		return nil, dataflow.Target{}
	}
	m := t.module(caller.Module)
	return m, remember(&m.calls, caller.Offset+1, func(returnAddress uint64) dataflow.Target {
		return dataflow.ThroughStub(m, dataflow.CallBefore(m, returnAddress))
	})
}

// calledAs names frame i by its call site. That works where the function has since jumped to nameless code.
func (t *thread) calledAs(i int) mpi.Binding {
	m, target := t.callOf(i)
	switch {
	case target.Slot != 0:
		if b := mpi.BindingOf(m.imported(target.Slot)); b.Public && (!b.Fortran || t.inRuntime(i)) {
			return b
		}
	case target.Address != 0 && m.startsFunction(target.Address):
		return m.bindingAt(target.Address)
	}
	return mpi.Binding{}
}

// jumpedThrough names the MPI call among the functions that left by a tail call on the way to frame i.
func (t *thread) jumpedThrough(i int) string {
	if t.snapshot.Arch != procstate.AMD64 {
		return ""
	}
	route, _ := t.route(i)
	for _, s := range route {
		if call := s.module.bindingAt(s.entry).Call; call != "" {
			return call
		}
	}
	return ""
}
