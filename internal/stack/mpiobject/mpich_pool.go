package mpiobject

// pool is where MPICH keeps the objects of one kind: a few in a static array, and the rest in blocks on the heap.
// Every object begins with its own handle, which proves each step that led to it.
type pool struct {
	*memory
	kind           uint64
	size           int // of an object
	direct, blocks uint64
	directCount    int
	blockCount     int
}

// findPool recognises an MPIR_Object_alloc_t by its kind, the size of its objects and its static array, which follow
// each other. Versions have added fields between those and its list of blocks.
func (m *mpich) findPool(kind uint64, variable string, functions ...string) *pool {
	const initializedAt, blocksAt, blockCountAt, length, minSize, maxSize = 8, 16, 24, 64, 64, 8 << 10
	for _, place := range m.code.places(variable, functions...) {
		b := m.read(place+m.library.Bias, length)
		for at := blockCountAt + 4; at+16 < length; at += 4 {
			array := (at + 8 + 7) &^ 7
			p := &pool{m.memory, kind, b.int(at + 4), b.word(array), b.word(blocksAt), b.int(array + 8), b.int(blockCountAt)}
			if b.int(at) == int(kind>>26) && p.size >= minSize && p.size <= maxSize && p.size%8 == 0 && isPointer(p.direct) &&
				p.directCount > 0 && (b.int(initializedAt) == 0 || p.find(direct|kind) != 0) {
				return p
			}
		}
	}
	return nil
}

// find returns the address of an object, or 0.
func (p *pool) find(handle uint64) uint64 {
	if p == nil || handle&kindMask != p.kind {
		return 0
	}
	var array uint64
	index := int(handle & indexMask)
	switch {
	case handle&placeMask == direct && index < p.directCount:
		array = p.direct
	case handle&placeMask == indirect && index>>blockShift < p.blockCount:
		array, index = p.word(p.blocks+8*uint64(index>>blockShift)), index%(1<<blockShift)
	}
	if address := array + uint64(index*p.size); array != 0 && p.holds(address, handle) {
		return address
	}
	return 0
}

func (m *memory) holds(address, handle uint64) bool {
	return uint64(m.read(address, 4).uint32(0)) == handle
}
