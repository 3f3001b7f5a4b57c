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

// The lab has too few ranks to show that a large table of addresses is measured rightly, and not read whole.
func TestAddressesOfALargeJob(t *testing.T) {
	const nodes, perNode, start = 16, 64, 1 << 20
	const size = nodes * perNode
	for stride, header := range map[uint64][]uint32{40: {size, 0}, 520: {0, size, size, 0}, 2064: {1, size}, 4112: {size, 0}} {
		table, _ := binary.Append(nil, binary.LittleEndian, header) // its size is fixed
		var addresses []uint64
		for rank, next := uint64(0), uint64(nodes); rank < size; rank++ {
			address := rank / perNode
			if rank%perNode != 0 {
				address, next = next, next+1
			}
			table = append(binary.LittleEndian.AppendUint64(table, address), make([]byte, stride-8)...)
			addresses = append(addresses, address)
		}
		table = append(table, make([]byte, pageSize)...)
		for rank := 0; rank < size; rank += 7 {
			m := &mpich{memory: &memory{procstate.Segments{{Address: start, Data: table}}, map[uint64][]byte{}}}
			if got, ok := m.measureAddresses(start, size).worldRankAt(addresses[rank]); !ok || got != rank || len(m.pages) > 16 {
				t.Fatalf("with entries of %d bytes, rank %d gives %d, %v after %d pages", stride, rank, got, ok, len(m.pages))
			}
		}
	}
}
