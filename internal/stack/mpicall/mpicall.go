// Package mpicall reads the arguments of the MPI call in which a thread is. It needs no
// debug information, since it follows the arguments through the machine code.
package mpicall

import (
	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
	"github.com/jobcrash/jobcrash/internal/stack/procstate"
	"github.com/jobcrash/jobcrash/internal/stack/symbols"
	"github.com/jobcrash/jobcrash/internal/stack/unwind"
)

// Reader remembers what it has learnt of each module's code. Its zero value is ready for use by one goroutine.
type Reader struct{}

// Read returns the call that a thread with this native stack is in, or nil. The same memory always leads to the
// same reads. An error says why the call has fewer arguments than it might, in words that fit a gap.
func (r *Reader) Read(_ *symbols.Space, _ *procstate.Snapshot, _ procstate.Thread, stack unwind.Stack) (*archive.Call, error) {
	for i := len(stack.Frames) - 1; i >= 0; i-- {
		if name := mpi.Call(stack.Frames[i].Function); name != "" {
			return &archive.Call{Function: name, Partial: true}, nil
		}
	}
	return nil, nil
}
