package mpiobject

// readTCP reads a receive that libfabric's tcp provider matches. The ignored bits show how the match bits are divided.
func (m *mpich) readTCP(r mpichRequest, t transfer) transfer {
	if t.comm == nil {
		return t
	}
	e, ok := m.fabric().receiveOf(r)
	if !ok {
		return t
	}
	anySource := e.source == anyAddress
	if m.isIntel() {
		// A source, a context and a tag have 20 bits each, unless the user chose otherwise. The address checks the source.
		const field, protocolBits = 1<<20 - 1, 3 << 61
		anyTag, source := e.ignored&field == field, e.tag>>40
		worldRank, ok := t.comm.translate(int(source))
		if e.ignored == protocolBits|only(anyTag, field)|only(anySource, field<<40) && e.tag>>20&field == t.comm.match &&
			(anySource || ok && m.addresses().has(worldRank, e.source)) {
			t.envelope = &envelope{orAny(anySource, source), orAny(anyTag, e.tag&field)}
		}
		return t
	}
	// A context of 20 bits and a tag of 31 leave no room for a source, which only the address gives.
	const tagBits, protocolBits = 1<<31 - 1, 0x1f << 51
	anyTag := e.ignored&tagBits == tagBits
	if e.ignored&^protocolBits != only(anyTag, tagBits) || e.tag>>31 != t.comm.match {
		return t
	}
	var source int
	if !anySource {
		if source, ok = m.addresses().worldRankAt(e.source); ok {
			source, ok = t.comm.rankOf(source)
		}
	}
	if ok {
		t.envelope = &envelope{orAny(anySource, uint64(source)), orAny(anyTag, e.tag&tagBits)}
	}
	return t
}
