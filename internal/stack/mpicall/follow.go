package mpicall

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
	"github.com/jobcrash/jobcrash/internal/stack/mpicall/dataflow"
	"github.com/jobcrash/jobcrash/internal/stack/python"
	"github.com/jobcrash/jobcrash/internal/stack/unwind"
)

// How many frames are searched for the arguments, outwards and inwards from the call's own.
const (
	callers = 4
	callees = 7
)

// fillsRequest is a function of Open MPI that writes the peer and the tag into a request, and keeps them nowhere else.
const fillsRequest = "mca_pml_ob1_recv"

// level is a frame of the chain that was entered with the call's arguments.
type level struct {
	frame int
	mpi.Binding
}

// follow gives a the chain of frames around the call, whose outermost frame is top.
// The error is that of the outermost function within the call which could not be followed.
func (t *thread) follow(top int, name string, a *arguments) (failure error) {
	first, last := top, top
	for first > max(0, top-callees) && !interrupted(t.frames[first]) {
		first--
	}
	for last < min(len(t.frames)-1, top+callers) && mayHoldArguments(t.frames[last+1]) {
		last++
	}
	var chain []dataflow.Frame
	var inC, inFortran []level
	for i := first; i <= last; i++ {
		frames, bindings, err := t.unfold(i)
		if err != nil && i >= top-1 && i <= top+1 {
			failure = fmt.Errorf("the code of %s could not be followed: %w", path.Base(t.frames[i].Module.Path), err)
		}
		for j, b := range bindings {
			switch l := []level{{len(chain) + j, b}}; {
			case i > top || b.Call != name || !b.Public:
			case b.Fortran:
				inFortran = l
			default:
				inC, inFortran = l, nil
			}
		}
		chain = append(chain, frames...)
	}
	a.chain, a.levels = dataflow.NewChain(chain, t.read), slices.Concat(inC, inFortran)
	return failure
}

// mayHoldArguments is false of Python's interpreter, which has them only as objects, and whose functions are the slowest to decode.
func mayHoldArguments(caller unwind.Frame) bool {
	return caller.Module != nil && !caller.Trampoline && !python.IsInterpreter(caller.Module.Path)
}

// unfold returns frame i and then the functions that left by a tail call on the way to it, with the MPI call that each is.
func (t *thread) unfold(i int) (frames []dataflow.Frame, bindings []mpi.Binding, err error) {
	f := t.frames[i]
	if f.Module == nil {
		return []dataflow.Frame{{Guessed: true}}, nil, nil
	}
	route, err := t.route(i)
	for _, s := range slices.Backward(route) {
		summary, failure := t.decoded.summary(s.stretch)
		frame := dataflow.Frame{Summary: summary, Bias: t.biasOf(s.module), Left: s.left, Guessed: s.guessed}
		if !s.left {
			frame.KeepsCopies, frame.KeepsSpills = slices.Contains(f.Module.FunctionNames(s.entry), fillsRequest), s.module.runtime
			frame.Registers = unwind.RegistersAt(t.space, t.snapshot, t.Thread, t.frames[:i])
		}
		if f.CallerSP != 0 && i+1 < len(t.frames) && t.frames[i+1].Method == unwind.ByCFI {
			frame.EntrySP = f.CallerSP - 8
		}
		frames, bindings, err = append(frames, frame), append(bindings, s.module.bindingAt(s.entry)), cmp.Or(err, failure)
	}
	// What the caller passed is known even if the way from there to the frame is not.
	if called := t.calledAs(i); len(route) == 0 || route[0].guessed && called.Public {
		frames, bindings = append(frames, dataflow.Frame{Guessed: !called.Public}), append(bindings, called)
	} else if called.Public {
		bindings[len(bindings)-1] = called
	}
	return frames, bindings, err
}

func (t *thread) biasOf(m *module) uint64 {
	for _, loaded := range t.space.Modules() {
		if loaded.Module == m.Module {
			return loaded.Bias
		}
	}
	return 0
}
