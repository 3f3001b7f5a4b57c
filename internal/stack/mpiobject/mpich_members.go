package mpiobject

// The fields of the ch4 device's map from a communicator's ranks to world ranks.
const (
	mapMode, mapJob, mapSize, mapOffset, mapStride, mapBlock, mapTable, mapLength = 0, 4, 8, 12, 16, 20, 32, 40
)

// The modes of a map. Each but the last has a twin, one higher, for intracommunicators.
const (
	mapIsDirect = 2 * iota
	mapIsOffset
	mapIsStrided
	mapIsBlocked
	mapIsTable
	mapIsAbsent = 11
)

// findRankMap returns the offset of the map, or 0. An intracommunicator's second map, for its local group, is absent.
func findRankMap(world, self block, from int, l *mpichCommLayout) int {
	for at := from &^ 7; at+mapLength < len(world); at += 8 {
		isSelf := self.int(at+mapMode)&^1 == mapIsOffset && self.int(at+mapOffset) == l.worldRank ||
			self.int(at+mapMode)&^1 == mapIsDirect && l.worldRank == 0
		if isSelf && self.int(at+mapSize) == 1 && self.int(at+mapLength+mapMode) == mapIsAbsent &&
			world.int(at+mapMode)&^1 == mapIsDirect && world.int(at+mapSize) == l.worldSize && world.int(at+mapLength+mapMode) == mapIsAbsent {
			return at
		}
	}
	return 0
}

// mappedRanks returns nil for a map that has processes of another job. The function's result is yet to be checked.
func (m *mpich) mappedRanks(b block, size int) func(int) int {
	offset, stride, run := b.int(mapOffset), b.int(mapStride), b.int(mapBlock)
	if b.int(mapJob) != 0 || b.int(mapSize) != size {
		return nil
	}
	switch mode := b.int(mapMode) &^ 1; {
	case mode == mapIsDirect:
		return func(rank int) int { return rank }
	case mode == mapIsOffset:
		return func(rank int) int { return offset + rank }
	case mode == mapIsStrided:
		return func(rank int) int { return offset + rank*stride }
	case mode == mapIsBlocked && run > 0:
		return func(rank int) int { return offset + rank/run*stride + rank%run }
	case mode == mapIsTable:
		return func(rank int) int { return m.read(b.word(mapTable)+4*uint64(rank), 4).int(0) }
	}
	return nil
}

// groupRanks is mappedRanks for a group of MPICH 5, whose numbers have 64 bits with the job in the high half.
func (m *mpich) groupRanks(address uint64, size int) func(int) int {
	const groupKind, sizeAt, isTableAt, firstAt, strideAt, length = 2 << 26, 8, 16, 24, 32, 40
	g := m.read(address, length)
	if g.uint32(0)&kindMask != groupKind || g.int(sizeAt) != size {
		return nil
	}
	first, stride := g.word(firstAt), int(g.word(strideAt))
	switch {
	case g[isTableAt] == 1:
		return func(rank int) int { return int(m.read(first+8*uint64(rank), 8).word(0)) }
	case g[isTableAt] == 0 && first < maxRanks && max(stride, -stride) < maxRanks:
		return func(rank int) int { return int(first) + rank*stride }
	}
	return nil
}
