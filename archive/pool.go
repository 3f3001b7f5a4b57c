package archive

import (
	"hash/maphash"
	"runtime"
	"slices"
)

// maxPooledPages bounds a pool's memory. A page is compared only with the first 3 GiB of pages that
// were neither zero nor repeated.
const maxPooledPages = 3 << 18

// Pool writes the cores of one part, and stores a page that they repeat only
// once. A core that it writes may therefore need those that it wrote before.
type Pool struct {
	encoders chan *blockEncoder
	seeds    [2]maphash.Seed
	pages    map[pageSum]place
	// anchors has, for a rare word in some stored pages, its offset in the page.
	anchors map[uint64]uint16
	cores   []*pooledCore
}

// pageSum stands for a page's bytes, which are not kept. It has 128 bits, under
// seeds that the job cannot know.
type pageSum [2]uint64

// place is where a page is stored.
type place struct{ core, block, start uint32 }

type pooledCore struct {
	item   Item
	blocks []block
	lost   bool
}

// NewPool returns a pool that encodes on that many threads at most.
func NewPool(threads int) *Pool {
	p := &Pool{
		encoders: make(chan *blockEncoder, max(1, min(threads, runtime.GOMAXPROCS(0)))),
		seeds:    [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()},
		pages:    map[pageSum]place{}, anchors: map[uint64]uint16{},
	}
	for range cap(p.encoders) {
		p.encoders <- nil // made when first needed
	}
	return p
}

// Reset keeps later cores from needing any earlier one. It is cheaper than a new
// pool, as the encoders stay.
func (p *Pool) Reset() {
	p.cores = nil
	clear(p.pages)
	clear(p.anchors)
}

// Forget keeps later cores from needing one that was written but then lost.
func (p *Pool) Forget(item Item) {
	if i := slices.IndexFunc(p.cores, func(c *pooledCore) bool { return c.item == item }); i >= 0 {
		p.cores[i].lost = true
	}
}

func (p *Pool) sum(page []byte) pageSum {
	return pageSum{maphash.Bytes(p.seeds[0], page), maphash.Bytes(p.seeds[1], page)}
}

func (p *Pool) find(sum pageSum) (place, bool) {
	at, ok := p.pages[sum]
	return at, ok && !p.cores[at.core].lost
}

func (p *Pool) remember(sum pageSum, page []byte, at place) {
	if len(p.pages) >= maxPooledPages {
		return
	}
	p.pages[sum] = at
	const everyNth = 8 // one hit is enough to find a whole run
	if len(p.pages)%everyNth == 0 {
		if offset := nextAnchor(page, 0); offset >= 0 {
			p.anchors[le.Uint64(page[offset:])] = uint16(offset)
		}
	}
}

// mallocAlignment is the step by which an array's place differs between ranks.
const mallocAlignment = 16

// nextAnchor returns the offset of a word that is chosen by its value alone, one
// in 256, or -1.
func nextAnchor(page []byte, from int) int {
	for offset := from; offset+8 <= len(page); offset += mallocAlignment {
		if le.Uint64(page[offset:])*0x9e3779b97f4a7c15>>56 == 0xa5 {
			return offset
		}
	}
	return -1
}

// shifted looks for a stored page that starts within the first page of data but
// not at its start, as happens when one allocation before a shared table differs.
func (p *Pool) shifted(data []byte) (shift int, ok bool) {
	const maxTries = 4
	if len(data) < 2*pageSize {
		return 0, false
	}
	page := data[:pageSize]
	for offset, tries := nextAnchor(page, 0), 0; offset >= 0 && tries < maxTries; offset, tries = nextAnchor(page, offset+mallocAlignment), tries+1 {
		if stored, ok := p.anchors[le.Uint64(page[offset:])]; ok {
			shift := (offset - int(stored) + pageSize) % pageSize
			if _, ok := p.find(p.sum(data[shift : shift+pageSize])); ok && shift > 0 {
				return shift, true
			}
		}
	}
	return 0, false
}
