package mpicall

import (
	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/stack/mpiobject"
)

// describe fills in the operations of the call.
func (a *arguments) describe(call *archive.Call) {
	if len(a.operations) == 0 {
		a.describeWait(call)
		return
	}
	call.Partial = false
	for _, o := range a.operations {
		if op, pending := a.operation(o); pending {
			call.Operations = append(call.Operations, op)
		}
	}
}

// operation reports false for a transfer with MPI_PROC_NULL, which waits for no one.
func (a *arguments) operation(o operation) (archive.Operation, bool) {
	op := archive.Operation{Kind: o.kind}
	peer, hasPeer, err := a.integer(o.prefix, "peer")
	rank, isNull, valid := a.library.Peer(peer)
	if hasPeer && isNull {
		return op, false
	}
	a.miss(err)
	comm, ok, err := a.handle("", "comm", mpiobject.Comm)
	if a.miss(err); ok {
		op.Communicator, ok = a.library.Communicator(comm)
		a.check(ok)
	}
	if hasPeer && a.check(valid && (rank == archive.Any && o.kind == archive.Receive || isMember(op.Communicator, rank))) {
		op.Peer = &rank
		if world, ok := a.library.WorldRank(comm, rank); ok && op.Communicator != nil {
			op.WorldPeer = &world
		}
	}
	raw, ok, err := a.integer(o.prefix, "tag")
	a.miss(err)
	if tag, valid := a.library.Tag(raw); ok && a.check(valid && (tag != archive.Any || o.kind == archive.Receive)) {
		op.Tag = &tag
	}
	// Across an intercommunicator, a negative root says which part a rank plays.
	if root, ok, _ := a.integer("", "root"); ok && isMember(op.Communicator, int(root)) {
		op.Root = new(int(root))
	}
	op.Count = a.count(o.prefix)
	if handle, ok, _ := a.handle(o.prefix, "type", mpiobject.Type); ok {
		op.Datatype, _ = a.library.Datatype(handle)
	}
	// MPICH's mpi_f08 passes on an array with gaps as one element of a type that it makes.
	if op.Count != nil && *op.Count == 1 && op.Datatype == "" && a.levels[len(a.levels)-1].Fortran {
		op.Count = nil
	}
	return op, true
}

func (a *arguments) check(valid bool) bool {
	if !valid {
		a.miss(errInvalid)
	}
	return valid
}

// isMember reports whether a communicator may have such a rank.
func isMember(c *archive.Communicator, rank int) bool {
	if c == nil || len(c.Members) == 0 {
		return rank == 0 || rank > 0 && (c == nil || c.Name != archive.CommSelf)
	}
	size := 0
	for _, run := range c.Members {
		size += run.Count
	}
	return rank >= 0 && rank < size
}
