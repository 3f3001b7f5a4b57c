// Package mpicall reads the arguments of the MPI call in which a thread is. It needs no
// debug information, since it follows the arguments through the machine code.
package mpicall

import (
	"errors"
	"slices"
	"sync"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
	"github.com/jobcrash/jobcrash/internal/stack/mpiobject"
	"github.com/jobcrash/jobcrash/internal/stack/procstate"
	"github.com/jobcrash/jobcrash/internal/stack/symbols"
	"github.com/jobcrash/jobcrash/internal/stack/unwind"
)

// Reader remembers what it has learnt of each module's code. Its zero value is ready for use by one goroutine.
type Reader struct {
	modules map[*symbols.Module]*module
	decoded decoded
	objects mpiobject.Cache
}

// thread is one reading.
type thread struct {
	*Reader
	procstate.Thread
	space    *symbols.Space
	snapshot *procstate.Snapshot
	frames   []unwind.Frame // without inlined ones, so that DWARF makes no difference
}

// Read returns the call that a thread with this native stack is in, or nil. The same memory always leads to the
// same reads. An error says why the call has fewer arguments than it might, in words that fit a gap.
func (r *Reader) Read(space *symbols.Space, s *procstate.Snapshot, state procstate.Thread, stack unwind.Stack) (*archive.Call, error) {
	frames := stack.Frames
	if stack.Omitted > 0 {
		frames = frames[:stack.OmittedAt]
	}
	if !slices.ContainsFunc(frames, r.mayBeMPI) {
		return nil, nil
	}
	t := &thread{Reader: r, Thread: state, space: space, snapshot: s}
	t.frames = slices.DeleteFunc(slices.Clone(frames), func(f unwind.Frame) bool { return f.Inlined })
	top, name := t.findCall()
	if name == "" {
		return nil, nil
	}
	call := &archive.Call{Function: name, Partial: true}
	if name == mpi.Finalize {
		call.Partial = false
		call.Operations = []archive.Operation{{Kind: archive.Collective, Communicator: &archive.Communicator{Name: archive.CommWorld}}}
	}
	signature, ok := signatures()[name]
	if !ok {
		return call, nil
	}
	if s.Arch != procstate.AMD64 {
		return call, errors.New("only x86-64 code can be followed")
	}
	library, err := r.objects.Open(space, s)
	if err != nil {
		return call, err
	}
	a := &arguments{signature: signature, library: library, memory: t.read, undisturbed: sync.OnceValue(func() bool { return t.undisturbed(top) })}
	err = t.follow(top, name, a)
	if a.describe(call); a.missing == nil {
		return call, nil
	}
	if err == nil {
		err = a.missing
	}
	return call, err
}

func (r *Reader) mayBeMPI(f unwind.Frame) bool {
	return f.Module != nil && !f.Inlined && (r.module(f.Module).runtime || mpi.IsRuntimeFunction(f.Function) || mpi.Call(f.Function) != "")
}
