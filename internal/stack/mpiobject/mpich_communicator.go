package mpiobject

import (
	"bytes"
	"sort"
)

// mpichCommLayout has the offsets of a communicator's fields, and what the world says of this process.
type mpichCommLayout struct {
	world uint64 // the address of MPI_COMM_WORLD, which MPI_COMM_SELF follows
	size  int    // of the object

	context     int // for sending, followed by that for receiving
	contextSize int
	// Up to version 4 a communicator has a map of its ranks, at rankMap if that was found. Later ones have only groups.
	hasGroups                        bool
	rank, peers, kind, rankMap, list int

	worldRank, worldSize int
}

// findCommLayout compares MPI_COMM_WORLD, whose context is 0, with MPI_COMM_SELF, whose context is the next one.
func (m *mpich) findCommLayout() *mpichCommLayout {
	p := m.commPool()
	if p == nil {
		return nil
	}
	l := &mpichCommLayout{size: p.size}
	for _, place := range m.code.places("MPIR_Comm_builtin", "PMPI_Comm_rank") {
		if place += m.library.Bias; m.holds(place, worldHandle) && m.holds(place+uint64(p.size), selfHandle) {
			l.world = place
			break
		}
	}
	world, self := m.read(l.world, l.size), m.read(l.world+uint64(l.size), l.size)
	name := bytes.Index(self, []byte("MPI_COMM_SELF\x00"))
	for at := 8; at < name && l.context == 0; at += 4 {
		const selfContext = 1 << 4
		switch {
		case self.uint32(at) == selfContext<<16|selfContext && world.uint32(at) == 0:
			l.context, l.contextSize = at, 2
		case self.word(at) == selfContext<<32|selfContext && world.word(at) == 0:
			l.context, l.contextSize = at, 4
		}
	}
	after := l.context + 2*l.contextSize
	if l.hasGroups = self.int(after) == 0; l.hasGroups {
		// The rank, the size, the local group and the kind follow. The remote size and group come before the name.
		l.rank, l.list, l.kind, l.peers = after, after+12, after+20, name-20
	} else {
		l.peers, l.rank, l.kind = after, after+4, name-4
	}
	l.worldRank, l.worldSize = world.int(l.rank), world.int(l.peers)
	if l.context == 0 || self.int(l.rank) != 0 || self.int(l.peers) != 1 || self.int(l.kind) != 0 || world.int(l.kind) != 0 ||
		l.worldRank < 0 || l.worldRank >= l.worldSize || l.worldSize > maxRanks {
		return nil
	}
	if !l.hasGroups {
		l.rankMap = findRankMap(world, self, name, l)
	}
	return l
}

func (l *mpichCommLayout) contextAt(object block, at int) uint64 {
	return uint64(object.uint32(at)) & (1<<(8*l.contextSize) - 1)
}

func (m *mpich) commAddress(handle uint64) uint64 {
	switch l := m.commLayout(); {
	case l == nil:
		return 0
	case handle == worldHandle || handle == selfHandle:
		return l.world + (handle-worldHandle)*uint64(l.size)
	}
	return m.commPool().find(handle)
}

func (m *mpich) communicator(handle uint64) *communicator {
	c, known := m.communicators[handle]
	if !known {
		c = m.readCommunicator(handle)
		m.communicators[handle] = c
	}
	return c
}

// An object counts its references after its handle, and a free one has none.
const referencesAt = 4

func (m *mpich) readCommunicator(handle uint64) *communicator {
	address, l := m.commAddress(handle), m.commLayout()
	if address == 0 {
		return nil
	}
	object := m.read(address, l.size)
	c := &communicator{
		handle: handle, match: l.contextAt(object, l.context+l.contextSize), shared: true,
		inter: object.int(l.kind) == 1, size: object.int(l.peers),
	}
	if object.int(referencesAt) <= 0 || c.size < 1 || c.size > maxRanks ||
		!c.inter && (object.int(l.kind) != 0 || c.match != l.contextAt(object, l.context)) {
		return nil
	}
	var translate func(int) int
	switch {
	case l.hasGroups && c.inter:
		translate = m.groupRanks(object.word(l.peers+4), c.size)
	case l.hasGroups:
		translate = m.groupRanks(object.word(l.list), c.size)
	case l.rankMap != 0:
		translate = m.mappedRanks(object[l.rankMap:], c.size)
	}
	if translate != nil {
		c.worldRank = func(rank int) (int, bool) {
			rank = translate(rank)
			return rank, rank >= 0 && rank < l.worldSize
		}
	}
	c.confirm(object.int(l.rank), l.worldRank)
	return c
}

// commAt returns the communicator at an address, or nil.
func (m *mpich) commAt(address uint64) *communicator {
	handle := uint64(m.read(address, 4).uint32(0))
	if _, ok := m.predefined(handle); !ok || m.commAddress(handle) != address {
		return nil
	}
	return m.communicator(handle)
}

// commMatching returns the communicator whose receives have a context, or nil.
func (m *mpich) commMatching(context uint64) *communicator {
	c, known := m.byContext[context]
	if !known {
		c = m.searchContext(context)
		m.byContext[context] = c
	}
	return c
}

func (m *mpich) searchContext(context uint64) *communicator {
	const maxBlocks, maxDirect = 16, 256
	l, p := m.commLayout(), m.commPool()
	if l == nil {
		return nil
	}
	fixed, perBlock := 2+min(p.directCount, maxDirect), 1024
	if p.find(indirect|commKind|uint64(perBlock)) != 0 {
		perBlock = 1 << blockShift // as in Intel MPI
	}
	handle := func(i int) uint64 {
		switch {
		case i < 2:
			return worldHandle + uint64(i)
		case i < fixed:
			return direct | commKind | uint64(i-2)
		}
		return indirect | commKind | uint64((i-fixed)/perBlock<<blockShift|(i-fixed)%perBlock)
	}
	var found *communicator
	// look reports whether an object was ever used.
	look := func(i int) (used bool) {
		object := m.read(m.commAddress(handle(i)), max(l.peers, l.rank)+4)
		if object != nil && l.contextAt(object, l.context+l.contextSize) == context && found == nil {
			found = m.communicator(handle(i))
		}
		return object.int(l.peers) > 0
	}
	all := fixed + perBlock*min(max(p.blockCount, 0), maxBlocks)
	const few = 48
	for i := 0; i < few && found == nil && (look(i) || i < fixed); i++ {
	}
	if found != nil {
		return found
	}
	// Objects are handed out in order, and a program mostly uses its first or its latest ones.
	used := sort.Search(all, func(i int) bool { return !look(i) })
	for i := used - 1; i >= few && found == nil && m.ample(); i-- {
		look(i)
	}
	return found
}
