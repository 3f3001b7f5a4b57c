package mpiobject

import "github.com/jobcrash/jobcrash/archive"

// The first fields of a request. Its counter is its own, or for a persistent one that of the request which carries it out.
const (
	requestKindAt, counterPointerAt, counterAt = 8, 16, 24
	// The communicator came after another pointer up to version 4.1. The status follows it.
	newCommAt, oldCommAt = 32, 40
)

// mpichRequest is a copy of a request.
type mpichRequest struct {
	block
	address uint64
}

func (m *mpich) request(handle uint64) (transfer, State) {
	// The library's own requests, such as that for MPI_PROC_NULL, are always complete.
	if handle == requestKind || handle&^0xff == builtin|requestKind {
		return transfer{}, Finished
	}
	r := m.requestAt(m.requestPool().find(handle))
	t := transfer{comm: m.commOf(r)}
	kind := r.int(requestKindAt)
	const send, receive, persistentSend, persistentReceive = 1, 2, 3, 4
	if counter := r.word(counterPointerAt); counter != r.address+counterAt {
		if kind != persistentSend && kind != persistentReceive {
			return transfer{}, Unreadable
		}
		r, kind = m.requestAt(counter-counterAt), kind-persistentSend+send
		if r.int(counterAt) != 0 && r.int(requestKindAt) != kind {
			return transfer{}, Unreadable
		}
	}
	switch {
	case r.block == nil || r.int(counterAt) < 0:
		return transfer{}, Unreadable
	case r.int(counterAt) == 0:
		return transfer{}, Finished
	case kind == send:
		t.kind = archive.Send
	case kind == receive:
		t.kind = archive.Receive
		m.readReceive(r, &t)
	// The number of a collective is 10 or 11, by version. The other is then a kind that has no communicator or no handle.
	case (kind == 10 || kind == 11) && t.comm != nil:
		t.kind = archive.Collective
	default:
		return transfer{}, Unreadable
	}
	return t, Pending
}

// requestAt returns a request without a block unless the address is that of one in use.
func (m *mpich) requestAt(address uint64) mpichRequest {
	p := m.requestPool()
	if p == nil || address == 0 {
		return mpichRequest{}
	}
	b := m.read(address, p.size)
	if handle := uint64(b.uint32(0)); b.int(referencesAt) < 0 || handle&^0xff != builtin|requestKind && (p.find(handle) != address || b.int(referencesAt) == 0) {
		return mpichRequest{}
	}
	return mpichRequest{b, address}
}

// commOf returns nil if the request does not say, as several transports leave the field empty.
func (m *mpich) commOf(r mpichRequest) *communicator {
	if c := m.commAt(r.word(newCommAt)); c != nil {
		return c
	}
	return m.commAt(r.word(oldCommAt))
}

// readReceive asks each transport. Requests are reused and not cleared, so what an earlier transport left is still
// there, and each reader needs a sign that the request is in its hands now.
func (m *mpich) readReceive(r mpichRequest, t *transfer) {
	for _, read := range []func(mpichRequest, transfer) transfer{m.readPosted, m.readIntelPosted, m.readCH3, m.readUCX, m.readTCP} {
		if found := read(r, *t); found.envelope != nil && found.comm != nil && (t.comm == nil || t.comm == found.comm) {
			*t = found
			return
		}
	}
}
