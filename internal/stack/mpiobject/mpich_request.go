package mpiobject

import (
	"github.com/jobcrash/jobcrash/archive"
)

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
	for _, read := range []func(mpichRequest, transfer) transfer{m.readPosted, m.readIntelPosted, m.readUCX, m.readTCP} {
		if found := read(r, *t); found.envelope != nil && found.comm != nil && (t.comm == nil || t.comm == found.comm) {
			*t = found
			return
		}
	}
}

// readPosted reads a receive that MPICH 4.2 or later matches itself, as it does over shared memory.
// The status holds what is asked for, and the object ends with the buffer, count, datatype and context.
func (m *mpich) readPosted(r mpichRequest, t transfer) transfer {
	const sourceAt, tagAt = newCommAt + 16, newCommAt + 20
	if t.comm == nil || m.commAt(r.word(newCommAt)) != t.comm {
		return t
	}
	// The links of its queue come later in a build for debuggers. The device's fields follow them.
	for _, links := range []int{128, 152} {
		const previous, isLocal, use, isActiveMessage = 8, 80, 96, 1
		if r.int(links+use) != isActiveMessage || r.uint32(links+isLocal) > 1 || m.requestAt(r.word(links+previous)).block == nil {
			continue
		}
		const extension, count = -32, -8
		datatype := len(r.block) - 16
		context := datatype + 4
		if m.commLayout().hasGroups {
			datatype, context = len(r.block)-32, len(r.block)-24
		}
		if m.commLayout().contextAt(r.block, context) == t.comm.match && isPointer(r.word(datatype+extension)) &&
			m.setData(&t, r.word(datatype+count), r.uint32(datatype)) {
			t.envelope = mpichEnvelope(r.int(sourceAt), r.int(tagAt))
			break
		}
	}
	return t
}

// readIntelPosted reads a receive that Intel MPI matches itself. While it does, the fields begin with a pointer to
// an extension which follows them.
func (m *mpich) readIntelPosted(r mpichRequest, t transfer) transfer {
	const countAt, sourceAt, tagAt, contextAt, datatypeAt, extensionAt = 16, 24, 28, 32, 36, 48
	for at := oldCommAt; at+extensionAt < len(r.block) && m.isIntel(); at += 8 {
		if r.word(at) == r.address+uint64(at+extensionAt) && m.setData(&t, r.word(at+countAt), r.uint32(at+datatypeAt)) {
			t.comm, t.envelope = m.commMatching(uint64(r.uint32(at+contextAt))), mpichEnvelope(r.int(at+sourceAt), r.int(at+tagAt))
			break
		}
	}
	return t
}

func mpichEnvelope(source, tag int) *envelope {
	switch source {
	case mpichAnySource:
		return &envelope{archive.Any, tag}
	case mpichProcNull:
		return nil
	}
	return &envelope{source, tag}
}

// setData reports whether the values can be a count and a datatype.
func (m *mpich) setData(t *transfer, count uint64, datatype uint32) bool {
	name, ok := m.datatype(uint64(datatype))
	// MPICH 5 replaces a predefined type with one of its own, which keeps the first one's number in its low byte.
	if isInternal := datatype>>23 == (builtin|typeKind)>>23|1; isInternal {
		ok = true
		for _, d := range datatypes {
			if d.mpich&placeMask == builtin && d.mpich&0xffff == datatype&0xffff {
				name = d.name
			}
		}
	}
	if !ok || count >= 1<<48 {
		return false
	}
	t.count, t.datatype = new(int64(count)), name
	return true
}

// readUCX reads a receive that UCX matches. MPICH gives it a context of 16 bits, a source of 16 and a tag.
func (m *mpich) readUCX(r mpichRequest, t transfer) transfer {
	const (
		deviceAt                  = 128 // no version has its device's fields earlier
		contextShift, sourceShift = 48, 32
		sourceBits                = 0xffff << sourceShift
		lowTagBits, errorBits     = 1<<24 - 1, 0x7f << 24 // versions use the high bits of a tag for themselves
	)
	if !m.library.Mentions("ucp_tag_recv_nbx") {
		return t
	}
	// The pointer to UCX's request is among the first, and each one that is followed may cost a page.
	for at, tries := deviceAt, 0; at < len(r.block) && tries < 8; at += 8 {
		address := r.word(at)
		if !isPointer(address) {
			continue
		}
		tries++
		u, ok := readUCXReceive(m.memory, m.space, m.library, address, r.address)
		anyTag, anySource := u.ignored&lowTagBits == lowTagBits, u.ignored&sourceBits == sourceBits
		if ok && u.ignored&^errorBits == only(anyTag, lowTagBits)|only(anySource, sourceBits) && u.tag&u.ignored == 0 {
			t.comm = m.commMatching(u.tag >> contextShift)
			t.envelope = &envelope{orAny(anySource, u.tag&sourceBits>>sourceShift), orAny(anyTag, u.tag&(1<<sourceShift-1))}
			break
		}
	}
	return t
}
