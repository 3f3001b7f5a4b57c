package mpiobject

import "github.com/jobcrash/jobcrash/archive"

// readPosted reads a receive that MPICH 4.1 or later matches itself, as it does over shared memory.
// The object ends with an extension's address, the buffer, the count, the datatype and what the receive asks for.
func (m *mpich) readPosted(r mpichRequest, t transfer) transfer {
	const (
		statusSource, statusTag = newCommAt + 16, newCommAt + 20
		extension, count        = -32, -8
	)
	if t.comm == nil || m.commAt(r.word(newCommAt)) != t.comm || !m.isPosted(r) {
		return t
	}
	// Version 4.3 moved the source and the tag to the status. Memory cannot always tell which place is in use, so the
	// library's functions date it. A static link has only some of those.
	l, datatype := m.commLayout(), len(r.block)-16
	context, source, tag := datatype+4, statusSource, statusTag
	switch {
	case l.hasGroups:
		datatype, context = len(r.block)-32, len(r.block)-24
	case isProgram(m.library):
		return t
	case !defines(m.library, "MPIX_Request_is_complete"):
		source, context, tag = datatype+4, datatype+8, datatype+12
	case r.word(datatype+8) != 0:
		return t
	}
	if l.contextAt(r.block, context) == t.comm.match && isPointer(r.word(datatype+extension)) &&
		m.setData(&t, r.word(datatype+count), r.uint32(datatype)) {
		t.envelope = mpichEnvelope(r.int(source), r.int(tag))
	}
	return t
}

// isPosted reports whether a request is marked as MPICH's own to match, and has been in a queue.
func (m *mpich) isPosted(r mpichRequest) bool {
	const previous, isLocal, use, isActiveMessage = 8, 8, 24, 1
	// Version 4.2 put a hash table's fields between the queue's links and the device's fields.
	device := 16
	if m.commLayout().hasGroups || defines(m.library, "MPI_Comm_attach_buffer") {
		device += 56
	}
	for _, links := range []int{128, 152} { // they come later in a build for debuggers
		if r.int(links+device+use) == isActiveMessage && r.uint32(links+device+isLocal) <= 1 && m.requestAt(r.word(links+previous)).block != nil {
			return true
		}
	}
	return false
}

// readCH3 reads a receive of the older device. It has a tag, a source and a context in one word, and then a mask
// that leaves out the wildcards.
func (m *mpich) readCH3(r mpichRequest, t transfer) transfer {
	const (
		from, to                    = 96, 256
		maskAt, countAt, datatypeAt = 8, 24, 32
		tagBits, sourceBits         = 1<<32 - 1, 0xffff << 32
	)
	if t.comm == nil || m.commLayout().hasGroups || m.commLayout().rankMap != 0 {
		return t
	}
	for at := from; at < to; at += 8 {
		tag, source := r.int(at), int(int16(r.word(at)>>32))
		if r.word(at)>>48 == t.comm.match && ^r.word(at+maskAt) == only(tag == anyTag, tagBits)|only(source == mpichAnySource, sourceBits) &&
			m.setData(&t, r.word(at+countAt), r.uint32(at+datatypeAt)) {
			t.envelope = mpichEnvelope(source, tag)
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
