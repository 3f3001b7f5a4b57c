//go:build linux

package tracer

import (
	"maps"
	"slices"

	"github.com/jobcrash/jobcrash/internal/linux/procfs"
	"github.com/jobcrash/jobcrash/internal/stack/procstate"
)

const (
	page = 4096
	// maxCached bounds the memory of one snapshot.
	maxCached = 64 << 20
)

// pageCache keeps each page that is read through it, so that whoever repeats
// those reads later needs no process.
type pageCache struct {
	from  procfs.Memory
	pages map[uint64][]byte
}

func (r *pageCache) ReadMemory(address uint64, p []byte) (done int) {
	for done < len(p) {
		at := address + uint64(done)
		if r.pages[at&^(page-1)] == nil && r.keep(at, uint64(len(p)-done)) == 0 {
			break
		}
		done += copy(p[done:], r.pages[at&^(page-1)][at%page:])
	}
	return done
}

// keep reads a range, and returns how many pages it got.
func (r *pageCache) keep(address, size uint64) int {
	start := address &^ (page - 1)
	if r.pages == nil {
		r.pages = map[uint64][]byte{}
	}
	data := make([]byte, min((address-start+size+page-1)/page, uint64(maxCached/page-len(r.pages)))*page)
	count := r.from.ReadMemory(start, data) / page
	for i := range count {
		r.pages[start+uint64(i)*page] = data[i*page : (i+1)*page]
	}
	return count
}

func (r *pageCache) segments() (all procstate.Segments) {
	for _, address := range slices.Sorted(maps.Keys(r.pages)) {
		if n := len(all) - 1; n >= 0 && all[n].Address+uint64(len(all[n].Data)) == address {
			all[n].Data = append(all[n].Data, r.pages[address]...)
		} else {
			all = append(all, procstate.Segment{Address: address, Data: slices.Clone(r.pages[address])})
		}
	}
	return all
}
