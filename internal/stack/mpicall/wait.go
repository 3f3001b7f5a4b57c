package mpicall

import (
	"slices"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/stack/mpiobject"
)

// A call keeps at most maxOperations pending requests, from among its first maxRequests.
const (
	maxRequests   = 1 << 14
	maxOperations = 1 << 8
)

// describeWait lists the pending requests of MPI_Wait or one of its kin.
func (a *arguments) describeWait(call *archive.Call) {
	length, ok, err := a.integer("", "length")
	if !slices.Contains(a.parameters, "length") {
		length, ok = 1, true
	}
	if a.miss(err); !ok || !a.check(length > 0) {
		return
	}
	position := slices.Index(a.parameters, "requests")
	for _, l := range a.levels {
		array, ok := a.believed(a.chain.Argument(l.frame, position)).Get(8)
		if !ok {
			continue
		}
		call.Partial = length > maxRequests
		for i := range uint64(min(length, maxRequests)) {
			switch op, state := a.request(l, array, i); {
			case state == mpiobject.Finished:
			case state == mpiobject.Pending && len(call.Operations) < maxOperations:
				call.Operations = append(call.Operations, op)
			default:
				call.Partial = true
			}
		}
		if call.Partial {
			a.miss(errRequests)
		}
		return
	}
	a.miss(errLost)
}

func (a *arguments) request(l level, array, i uint64) (archive.Operation, mpiobject.State) {
	size := a.library.HandleSize()
	if l.Fortran {
		size = 4
	}
	handle, ok := a.memory(array+i*uint64(size), size).Get(size)
	if ok && l.Fortran {
		handle, ok = a.library.FromFortran(mpiobject.Request, int32(handle))
	}
	if !ok {
		return archive.Operation{}, mpiobject.Unreadable
	}
	return a.library.Request(handle)
}
