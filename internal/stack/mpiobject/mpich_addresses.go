package mpiobject

// addressTable has an entry for each world rank, which begins with the rank's address in libfabric.
// The addresses count from 0, but not in the order of the ranks.
type addressTable struct {
	*memory
	first, stride uint64
	size          int
}

// findAddresses finds the table in MPIDI_global, where it comes before a list that begins with it.
// Intel MPI has a variable for it.
func (m *mpich) findAddresses() *addressTable {
	const from, length = 4096, 512 // a name and a port come first
	size := m.commLayout().worldSize
	if m.isIntel() {
		for _, place := range m.code.places("MPIDI_av_table0", "PMPI_Iprobe") {
			if t := m.measureAddresses(m.word(place+m.library.Bias), size); t != nil {
				return t
			}
		}
		return nil
	}
	for _, place := range m.code.places("MPIDI_global", "PMPI_Iprobe") {
		global := m.read(place+m.library.Bias+from, length)
		for at := 0; at < len(global); at += 8 {
			if table := global.word(at); isPointer(table) && isPointer(global.word(at+8)) && m.word(global.word(at+8)) == table {
				if t := m.measureAddresses(table, size); t != nil {
					return t
				}
			}
		}
	}
	return nil
}

// measureAddresses finds the size of an entry, which is the least at which the first addresses make sense.
// An entry has an array of addresses or three words, and then one or two more words.
func (m *mpich) measureAddresses(table uint64, size int) (found *addressTable) {
	first, header := table+8, m.read(table, 12)
	// Some versions put a handle and a count of references before the size, and that count may equal it.
	if header.int(0) == 0 && header.int(8) == size {
		first += 8
	} else if header.int(0) != size && header.int(4) != size {
		return nil
	}
	for _, addresses := range []uint64{24, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768} {
		for _, rest := range []uint64{8, 16} {
			switch t := (&addressTable{m.memory, first, addresses + rest, size}); {
			case !t.isPlausible():
			case found == nil:
				found = t
			// A multiple of the true size fits too, and two ranks have only one order. Any other size leaves doubt.
			case size > 2 && t.stride%found.stride != 0:
				return nil
			}
		}
	}
	return found
}

func (t *addressTable) address(rank int) uint64 {
	return t.read(t.first+uint64(rank)*t.stride, 8).word(0)
}

func (t *addressTable) has(rank int, address uint64) bool {
	return t != nil && t.address(rank) == address
}

func (t *addressTable) isPlausible() bool {
	seen := map[uint64]bool{}
	for rank := range min(t.size, 6) {
		a := t.address(rank)
		if a >= uint64(t.size) || seen[a] {
			return false
		}
		seen[a] = true
	}
	return true
}

// worldRankAt searches outwards from a guess, since an entry can fill a page. The first rank of each node
// gets its address before all the others do.
func (t *addressTable) worldRankAt(address uint64) (int, bool) {
	if t == nil || address >= uint64(t.size) {
		return 0, false
	}
	guess := int(address)
	if nodes := int(min(t.address(1), uint64(t.size))); nodes > 1 && t.size/nodes > 1 {
		if perNode := t.size / nodes; guess < nodes {
			guess *= perNode
		} else {
			guess = (guess-nodes)/(perNode-1)*perNode + (guess-nodes)%(perNode-1) + 1
		}
	}
	for distance := 0; distance < min(t.size, maxPages) && (distance == 0 || t.ample()); distance++ {
		for _, rank := range []int{guess + distance, guess - distance} {
			if rank >= 0 && rank < t.size && t.address(rank) == address {
				return rank, true
			}
		}
	}
	return 0, false
}
