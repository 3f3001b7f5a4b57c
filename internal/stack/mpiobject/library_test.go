package mpiobject

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/stack/procstate"
	"github.com/jobcrash/jobcrash/internal/stack/symbols"
)

func TestUnknownLibrary(t *testing.T) {
	if l, err := new(Cache).Open(new(symbols.Space), new(procstate.Snapshot)); err == nil {
		t.Errorf("a process without MPI gives %+v", l)
	}
}

func TestMembers(t *testing.T) {
	for _, c := range []struct {
		ranks []int
		want  []archive.Run
	}{
		{[]int{7}, []archive.Run{{First: 7, Count: 1, Stride: 1}}},
		{[]int{9, 6, 3, 4, 5}, []archive.Run{{First: 9, Count: 3, Stride: -3}, {First: 4, Count: 2, Stride: 1}}},
		{[]int{1, 2, 1}, nil},
		{[]int{1, -1}, nil},
	} {
		comm := communicator{size: len(c.ranks), worldRank: func(i int) (int, bool) { return c.ranks[i], c.ranks[i] >= 0 }}
		if got := comm.members(new(memory)); !slices.Equal(got, c.want) {
			t.Errorf("%v gives %v, want %v", c.ranks, got, c.want)
		}
	}
}

// The lab has too few ranks to show that a large table of addresses is not read whole.
func TestAddressesOfALargeJob(t *testing.T) {
	const nodes, perNode, stride, start = 16, 64, 4096 + 16, 1 << 20
	table, next := make([]byte, 8+nodes*perNode*stride), uint64(nodes)
	binary.LittleEndian.PutUint32(table, nodes*perNode)
	var addresses []uint64
	for rank := range uint64(nodes * perNode) {
		address := rank / perNode
		if rank%perNode != 0 {
			address, next = next, next+1
		}
		binary.LittleEndian.PutUint64(table[8+rank*stride:], address)
		addresses = append(addresses, address)
	}
	for rank := 0; rank < len(addresses); rank += 8 {
		m := &mpich{memory: &memory{procstate.Segments{{Address: start, Data: table}}, map[uint64][]byte{}}}
		if got, ok := m.measureAddresses(start, len(addresses)).worldRankAt(addresses[rank]); !ok || got != rank || len(m.pages) > 16 {
			t.Fatalf("rank %d gives %d, %v after %d pages", rank, got, ok, len(m.pages))
		}
	}
}
