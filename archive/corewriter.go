package archive

import (
	"bytes"
	"fmt"
	"io"

	"github.com/klauspost/compress/zip"
)

const (
	pageSize  = 4096
	blockSize = 1 << 20
)

// WriteCore adds a core that needs no other, on one thread. It reads it once,
// from start to end.
func (w *Writer) WriteCore(item Item, core io.Reader) error {
	return NewPool(1).WriteCore(w, item, core)
}

// WriteCore is Writer.WriteCore with the pool's threads and pages.
func (p *Pool) WriteCore(w *Writer, item Item, core io.Reader) error {
	own := &pooledCore{item: item}
	p.cores = append(p.cores, own)
	err := w.writeCore(item, func(out io.Writer) (*coreIndex, error) {
		blocks := &blockWriter{out: out, encoders: p.encoders, filling: &blockJob{}}
		k := &packer{pool: p, number: uint32(len(p.cores) - 1), blocks: blocks, used: map[blockName]int64{}}
		err := k.pack(core)
		if own.blocks, err = k.blocks.close(err); err != nil {
			return nil, err
		}
		return k.finish(), nil
	})
	own.lost = err != nil
	return err
}

// writeCore adds the blocks that fill writes, and then the index that it returns.
func (w *Writer) writeCore(item Item, fill func(io.Writer) (*coreIndex, error)) error {
	if err := w.claim(item); err != nil {
		return err
	}
	var index *coreIndex
	err := w.stream(item.entry(leafBlocks), zip.Store, func(out io.Writer) (err error) {
		index, err = fill(out)
		return err
	})
	if err != nil {
		return err
	}
	w.manifest.Format = max(w.manifest.Format, index.format())
	record, err := encode(index)
	if err != nil {
		return err
	}
	return w.write(item.entry(leafIndex), zip.Deflate, bytes.NewReader(record))
}

// blockName is a block of a pooled core.
type blockName struct{ core, block uint32 }

// packer sorts one core's pages into zeros, repeats, and those to be stored.
type packer struct {
	pool   *Pool
	number uint32 // of the core in the pool
	blocks *blockWriter

	index  coreIndex
	extent extent // being extended
	used   map[blockName]int64
	order  []blockName // of the index's blocks
}

var zeroPage [pageSize]byte

func (k *packer) pack(core io.Reader) error {
	in := &watchedReader{r: core}
	buffer := make([]byte, 256<<10) // stays in the CPU's cache between the passes over it
	for data, atEnd := buffer[:0], false; !atEnd; {
		kept := copy(buffer, data)
		n, _ := io.ReadFull(in, buffer[kept:])
		if in.err != nil {
			return in.err
		}
		data, atEnd = buffer[:kept+n], kept+n < len(buffer)
		for len(data) >= 2*pageSize || atEnd && len(data) > 0 {
			n := k.take(data)
			data, k.index.Size = data[n:], k.index.Size+int64(n)
		}
		if err := k.blocks.err; err != nil {
			return err
		}
		if len(k.index.Extents) > MaxRecordSize/2 {
			return fmt.Errorf("%w: the core is in too many pieces", ErrLimit)
		}
	}
	return nil
}

// take skips, stores or refers to the first bytes of data, and returns how many. While it follows a
// repeat that is shifted against the page boundaries, it works off those boundaries, and it returns
// to them when the repeat ends.
func (k *packer) take(data []byte) int {
	page := data[:min(pageSize, len(data))]
	toGrid := min(len(page), pageSize-int(k.index.Size%pageSize))
	if bytes.Equal(page, zeroPage[:len(page)]) {
		return toGrid
	}
	if len(page) < pageSize {
		k.store(page)
		return len(page)
	}
	sum := k.pool.sum(page)
	if at, ok := k.pool.find(sum); ok {
		k.refer(at, pageSize)
		return pageSize
	}
	if shift, ok := k.pool.shifted(data); ok {
		toGrid = shift
	}
	if at := k.store(page[:toGrid]); toGrid == pageSize {
		k.pool.remember(sum, page, at)
	}
	return toGrid
}

func (k *packer) store(data []byte) place {
	block, start := k.blocks.add(data)
	at := place{core: k.number, block: uint32(block), start: uint32(start)}
	k.refer(at, len(data))
	return at
}

// refer says that the core's next bytes are at a place.
func (k *packer) refer(at place, length int) {
	name := blockName{at.core, at.block}
	block, ok := k.used[name]
	if !ok {
		block = int64(len(k.order))
		k.used[name], k.order = block, append(k.order, name)
	}
	e := &k.extent
	if e.block != block || e.start+e.length != int64(at.start) || e.offset+e.length != k.index.Size {
		k.endExtent()
		*e = extent{offset: k.index.Size, block: block, start: int64(at.start)}
	}
	e.length += int64(length)
}

func (k *packer) endExtent() {
	if k.extent.length > 0 {
		k.index.Extents = appendRow(k.index.Extents, k.extent.row())
	}
}

func (k *packer) finish() *coreIndex {
	k.endExtent()
	k.index.Encodings = encodingNames
	items := map[uint32]int64{k.number: 0}
	for _, name := range k.order {
		core := k.pool.cores[name.core]
		if _, ok := items[name.core]; !ok {
			k.index.Items = append(k.index.Items, core.item)
			items[name.core] = int64(len(k.index.Items))
		}
		b := core.blocks[name.block]
		b.item = items[name.core]
		k.index.Blocks = appendRow(k.index.Blocks, b.row())
	}
	return &k.index
}
