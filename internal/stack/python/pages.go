package python

import (
	"maps"
	"slices"

	"github.com/jobcrash/jobcrash/internal/stack/procstate"
	"github.com/jobcrash/jobcrash/internal/stack/symbols"
)

const pageSize = 4 << 10

// Pages returns, in ascending order, the addresses of the 4 KiB pages that Read needs.
func Pages(space *symbols.Space, s *procstate.Snapshot) []uint64 {
	memory, watched := pageWatcher{s.Memory, map[uint64]bool{}}, *s
	watched.Memory = memory
	Read(space, &watched)
	return slices.Sorted(maps.Keys(memory.pages))
}

type pageWatcher struct {
	procstate.Memory
	pages map[uint64]bool
}

func (w pageWatcher) ReadMemory(address uint64, p []byte) int {
	n := w.Memory.ReadMemory(address, p)
	for page := address / pageSize; n > 0 && page <= (address+uint64(n)-1)/pageSize; page++ {
		w.pages[page*pageSize] = true
	}
	return n
}
