package waitgraph

import (
	"encoding/binary"
	"fmt"

	"github.com/jobcrash/jobcrash/archive"
)

// A communicator is one as far as a rank knows it. Ranks that know the same of it share one.
type communicator struct {
	identity
	anyone *node // released by any member
	groups int   // how many of its collectives have edges of their own
}

type identity struct {
	name       string
	hasContext bool
	context    uint64
	members    *members // nil if unknown
}

type members struct{ ranks []int }

// communicators makes each communicator and each list of members once.
type communicators struct {
	world           *communicator
	byIdentity      map[identity]*communicator
	byRuns, byRanks map[string]*members
	// budget is how many more members may be listed. A few bytes of an archive can claim any number.
	budget int
}

func newCommunicators(size int) *communicators {
	all := make([]int, size)
	for i := range all {
		all[i] = i
	}
	return &communicators{
		world:      &communicator{identity: identity{name: archive.CommWorld, members: &members{all}}},
		byIdentity: map[identity]*communicator{}, byRuns: map[string]*members{}, byRanks: map[string]*members{}, budget: 8*size + 1<<16,
	}
}

// of returns nil if nothing is known of c, not even that it is not the world.
func (cs *communicators) of(c *archive.Communicator, rank int) *communicator {
	var id identity
	switch {
	case c == nil:
		return nil
	case c.Name == archive.CommWorld:
		return cs.world
	case c.Name == archive.CommSelf:
		return &communicator{identity: identity{name: c.Name, members: &members{[]int{rank}}}}
	case c.Context != nil:
		id.hasContext, id.context = true, *c.Context
	case c.Handle == 0 && len(c.Members) == 0:
		return nil
	}
	id.members = cs.expand(c.Members)
	if cs.byIdentity[id] == nil {
		cs.byIdentity[id] = &communicator{identity: id}
	}
	return cs.byIdentity[id]
}

// expand returns nil for runs that are not ranks of the world.
func (cs *communicators) expand(runs []archive.Run) *members {
	var key []byte
	for _, r := range runs {
		key = binary.AppendVarint(binary.AppendVarint(binary.AppendVarint(key, int64(r.First)), int64(r.Count)), int64(r.Stride))
	}
	m, known := cs.byRuns[string(key)]
	if known {
		return m
	}
	if ranks := cs.list(runs); len(ranks) > 0 {
		same := fmt.Sprint(ranks) // one list can be cut into runs in several ways
		if m = cs.byRanks[same]; m == nil {
			m = &members{ranks}
			cs.byRanks[same] = m
		}
	}
	cs.byRuns[string(key)] = m
	return m
}

func (cs *communicators) list(runs []archive.Run) (ranks []int) {
	size := len(cs.world.members.ranks)
	for _, r := range runs {
		for i, rank := 0, r.First; i < r.Count; i, rank = i+1, rank+r.Stride {
			if cs.budget--; rank < 0 || rank >= size || len(ranks) == size || cs.budget < 0 {
				return nil
			}
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

func (c *communicator) hasMembers() bool { return c != nil && c.members != nil }

// mayBe reports whether nothing tells two communicators apart. Handles cannot, since they are local.
func (c *communicator) mayBe(d *communicator) bool {
	if c == nil || d == nil || c == d {
		return true
	}
	return c.name == d.name && (!c.hasContext || !d.hasContext || c.context == d.context) &&
		(c.members == nil || d.members == nil || c.members == d.members)
}
