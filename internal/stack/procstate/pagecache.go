package procstate

import (
	"maps"
	"slices"
)

const (
	page = 4096
	// maxCached bounds the memory of one snapshot.
	maxCached = 64 << 20
)

// PageCache keeps each page that is read through it, so that whoever repeats
// those reads later needs no process.
type PageCache struct {
	From  Memory
	pages map[uint64][]byte
}

// ReadMemory implements Memory.
func (r *PageCache) ReadMemory(address uint64, p []byte) (done int) {
	for done < len(p) {
		at := address + uint64(done)
		if r.pages[at&^(page-1)] == nil && r.Keep(at, uint64(len(p)-done)) == 0 {
			break
		}
		done += copy(p[done:], r.pages[at&^(page-1)][at%page:])
	}
	return done
}

// Keep reads a range, and returns how many pages it got.
func (r *PageCache) Keep(address, size uint64) int {
	start := address &^ (page - 1)
	if r.pages == nil {
		r.pages = map[uint64][]byte{}
	}
	data := make([]byte, min((address-start+size+page-1)/page, uint64(maxCached/page-len(r.pages)))*page)
	count := r.From.ReadMemory(start, data) / page
	for i := range count {
		r.pages[start+uint64(i)*page] = data[i*page : (i+1)*page]
	}
	return count
}

// Segments returns the pages that have been kept.
func (r *PageCache) Segments() (all Segments) {
	for _, address := range slices.Sorted(maps.Keys(r.pages)) {
		if n := len(all) - 1; n >= 0 && all[n].Address+uint64(len(all[n].Data)) == address {
			all[n].Data = append(all[n].Data, r.pages[address]...)
		} else {
			all = append(all, Segment{Address: address, Data: slices.Clone(r.pages[address])})
		}
	}
	return all
}
