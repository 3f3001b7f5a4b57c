// Package mpiobject reads an MPI library's own objects: predefined handles from its files, and communicators and
// requests from a process's memory. It has no type information, so a layout must prove itself in the process first.
package mpiobject

import (
	"math"

	"github.com/jobcrash/jobcrash/archive"
)

// Kind is a type of handle.
type Kind int

// The kinds of handle that FromFortran converts.
const (
	Comm Kind = iota
	Type
	Request
)

// State is what is known of a request.
type State int

// A request is Finished if it is null, inactive or complete.
const (
	Unreadable State = iota
	Pending
	Finished
)

// family is what differs between Open MPI and the descendants of MPICH.
type family interface {
	// predefined returns the name of a predefined communicator, and whether the value can be a communicator at all.
	predefined(handle uint64) (name string, ok bool)
	// communicator returns nil if the object cannot be read.
	communicator(handle uint64) *communicator
	datatype(handle uint64) (name string, ok bool)
	fromFortran(kind Kind, handle int32) (uint64, bool)
	request(handle uint64) (transfer, State)
}

// transfer is a pending request. Whatever is not known is nil or empty.
type transfer struct {
	kind     string
	comm     *communicator
	envelope *envelope
	count    *int64
	datatype string
}

// envelope is what a transfer is matched by. Either may be archive.Any.
type envelope struct{ peer, tag int }

// Library is the MPI library of one process at one moment.
type Library struct {
	family              family
	handleSize          int
	anySource, procNull int32
	memory              *memory
}

// maxRanks is far more than any job has had.
const maxRanks = 1 << 26

// HandleSize returns the size in bytes of a handle in C.
func (l *Library) HandleSize() int { return l.handleSize }

// Peer interprets a source or destination. It gives archive.Any for MPI_ANY_SOURCE, and isNull for MPI_PROC_NULL.
func (l *Library) Peer(raw int32) (peer int, isNull, ok bool) {
	switch {
	case raw == l.anySource:
		return archive.Any, false, true
	case raw == l.procNull:
		return 0, true, true
	case raw < 0 || raw >= maxRanks:
		return 0, false, false
	}
	return int(raw), false, true
}

// Tag interprets a tag. It gives archive.Any for MPI_ANY_TAG.
func (l *Library) Tag(raw int32) (int, bool) {
	if raw == anyTag {
		return archive.Any, true
	}
	return int(raw), raw >= 0
}

// anyTag is MPI_ANY_TAG in both families.
const anyTag = -1

// Datatype returns the name of a predefined datatype, or "" for a derived one. It reports whether the value can be one.
func (l *Library) Datatype(handle uint64) (name string, ok bool) {
	return l.family.datatype(l.narrow(handle))
}

// FromFortran returns the handle that C has for a Fortran handle.
func (l *Library) FromFortran(kind Kind, handle int32) (uint64, bool) {
	return l.family.fromFortran(kind, handle)
}

// Communicator describes a communicator, and reports whether the value can be one.
// If its memory cannot be read, only Handle is set.
func (l *Library) Communicator(handle uint64) (*archive.Communicator, bool) {
	handle = l.narrow(handle)
	name, ok := l.family.predefined(handle)
	if !ok {
		return nil, false
	}
	if name != "" {
		return &archive.Communicator{Name: name}, true
	}
	if c := l.family.communicator(handle); c != nil {
		return c.describe(l.memory), true
	}
	return &archive.Communicator{Handle: handle}, true
}

// WorldRank returns the world rank of a communicator's rank, which for an intercommunicator is in the remote group.
func (l *Library) WorldRank(comm uint64, rank int) (int, bool) {
	comm = l.narrow(comm)
	name, ok := l.family.predefined(comm)
	if !ok || rank < 0 {
		return 0, false
	}
	if name == archive.CommWorld {
		return rank, true
	}
	if c := l.family.communicator(comm); c != nil {
		return c.translate(rank)
	}
	return 0, false
}

// Request returns the operation of a pending request. It has a kind, and whatever else is certain.
func (l *Library) Request(handle uint64) (op archive.Operation, state State) {
	t, state := l.family.request(l.narrow(handle))
	if state != Pending {
		return op, state
	}
	op.Kind = t.kind
	if t.comm == nil {
		return op, Pending
	}
	if e := t.envelope; e != nil {
		least := archive.Any
		if t.kind != archive.Receive {
			least = 0
		}
		if e.peer < least || e.peer >= t.comm.size || e.tag < least {
			return archive.Operation{}, Unreadable
		}
		op.Peer, op.Tag, op.Count, op.Datatype = new(e.peer), new(e.tag), t.count, t.datatype
		if rank, ok := l.WorldRank(t.comm.handle, e.peer); ok {
			op.WorldPeer = &rank
		}
	}
	op.Communicator, _ = l.Communicator(t.comm.handle)
	return op, Pending
}

// narrow drops what a register may hold above a handle of 32 bits.
func (l *Library) narrow(handle uint64) uint64 {
	if l.handleSize == 4 {
		return handle & math.MaxUint32
	}
	return handle
}
