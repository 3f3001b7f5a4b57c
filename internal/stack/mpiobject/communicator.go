package mpiobject

import "github.com/jobcrash/jobcrash/archive"

// communicator is what the library's object says.
type communicator struct {
	handle uint64
	// match is the context by which this rank's receives are matched. If shared is set, all members have that number.
	match  uint64
	shared bool
	inter  bool
	// size counts the ranks that a transfer can name, and worldRank translates one of them. It may be nil.
	size      int
	worldRank func(rank int) (int, bool)

	described *archive.Communicator
}

// These bound the work on one communicator's members. Every rank of a job keeps the pages that it has read.
const maxMembers, maxMemberPages = 1 << 21, 48

func (c *communicator) translate(rank int) (int, bool) {
	if c.worldRank == nil || rank < 0 || rank >= c.size {
		return 0, false
	}
	return c.worldRank(rank)
}

// confirm forgets the members unless they have this process where the communicator says that it is.
func (c *communicator) confirm(rank, worldRank int) {
	if found, ok := c.translate(rank); !c.inter && (!ok || found != worldRank) {
		c.worldRank = nil
	}
}

// rankOf is the reverse of translate.
func (c *communicator) rankOf(worldRank int) (int, bool) {
	if found, ok := c.translate(worldRank); ok && found == worldRank {
		return worldRank, true
	}
	for rank := range min(c.size, maxMembers) {
		if found, ok := c.translate(rank); !ok || found == worldRank {
			return rank, ok
		}
	}
	return 0, false
}

func (c *communicator) describe(m *memory) *archive.Communicator {
	if c.described == nil {
		c.described = &archive.Communicator{Handle: c.handle}
		if c.shared && !c.inter {
			c.described.Context = new(c.match)
		}
		if !c.inter && c.size <= maxMembers {
			c.described.Members = c.members(m)
		}
	}
	return new(*c.described)
}

func (c *communicator) members(m *memory) (runs []archive.Run) {
	seen, before := make([]bool, 0, c.size), len(m.pages)
	for rank := range c.size {
		member, ok := c.translate(rank)
		if !ok || member >= maxMembers || member < len(seen) && seen[member] || len(m.pages) > before+maxMemberPages {
			return nil
		}
		seen = append(seen, make([]bool, max(0, member+1-len(seen)))...)
		seen[member] = true
		runs = extend(runs, member)
	}
	return runs
}

func extend(runs []archive.Run, member int) []archive.Run {
	if len(runs) > 0 {
		last := &runs[len(runs)-1]
		if last.Count == 1 {
			last.Stride = member - last.First
		}
		if member == last.First+last.Count*last.Stride {
			last.Count++
			return runs
		}
	}
	return append(runs, archive.Run{First: member, Count: 1, Stride: 1})
}
