package archive

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"sort"
	"sync"
)

const (
	cachedBlocks     = 16
	maxDamagedBlocks = 16 // a core with more is not worth writing
)

// Core reads a core file out of an archive, at any offset. It is safe for
// concurrent use. A damaged block fails only the reads that need it.
type Core struct {
	item    Item
	finder  Finder
	index   coreIndex
	blocks  []block
	extents []extent

	mu      sync.Mutex
	sources map[int64]*io.SectionReader
	cache   [cachedBlocks]struct {
		block int64
		data  []byte
	}
}

// OpenCore opens a core. Some of its blocks may lie in other cores of its part,
// which f is asked for when they are needed.
func OpenCore(f Finder, item Item) (*Core, error) {
	e, err := findEntry(f, item, leafIndex)
	if err != nil {
		return nil, err
	}
	c := &Core{item: item, finder: f, sources: map[int64]*io.SectionReader{}}
	if err := e.decode(&c.index); err != nil {
		return nil, err
	}
	if c.blocks, c.extents, err = c.index.parse(); err != nil {
		return nil, e.damaged(err)
	}
	return c, nil
}

// Size returns the length of the core file.
func (c *Core) Size() int64 { return c.index.Size }

// DataSize returns how much of the core is not holes.
func (c *Core) DataSize() (n int64) {
	for _, e := range c.extents {
		n += e.length
	}
	return n
}

// ReadAt implements io.ReaderAt.
func (c *Core) ReadAt(p []byte, offset int64) (int, error) {
	if offset < 0 {
		return 0, errors.New("negative offset")
	}
	var atEnd error
	if left := max(0, c.index.Size-offset); int64(len(p)) > left {
		p, atEnd = p[:left], io.EOF
	}
	clear(p)
	first := sort.Search(len(c.extents), func(i int) bool { return c.extents[i].offset+c.extents[i].length > offset })
	for _, e := range c.extents[first:] {
		if e.offset >= offset+int64(len(p)) {
			break
		}
		at := max(0, e.offset-offset)
		data, err := c.read(e)
		if err != nil {
			return int(at), err
		}
		copy(p[at:], data[max(0, offset-e.offset):])
	}
	return len(p), atEnd
}

// WriteSparse writes all but the core's holes to w, which must read as zeros and
// be Size bytes long already. It reports damaged blocks, and writes the others.
func (c *Core) WriteSparse(w io.WriterAt) error {
	// In the order of the blocks, each is decoded once however often it is repeated.
	extents := slices.SortedStableFunc(slices.Values(c.extents), func(a, b extent) int { return cmp.Compare(a.block, b.block) })
	var damage []error
	broken := int64(-1)
	for _, e := range extents {
		if e.block == broken {
			continue
		}
		data, err := c.read(e)
		if errors.Is(err, ErrDamaged) && len(damage) < maxDamagedBlocks {
			damage, broken = append(damage, err), e.block
			continue
		} else if err == nil {
			_, err = w.WriteAt(data, e.offset)
		}
		if err != nil {
			return errors.Join(append(damage, err)...)
		}
	}
	return errors.Join(damage...)
}

// CopyCore adds a core together with the blocks that it has in other cores, which
// it then no longer needs. Nothing is compressed again.
func (w *Writer) CopyCore(from Finder, item Item) error {
	c, err := OpenCore(from, item)
	if err != nil {
		return err
	}
	return w.writeCore(item, func(out io.Writer) (*coreIndex, error) {
		index := coreIndex{Size: c.index.Size, Encodings: c.index.Encodings, Extents: c.index.Extents}
		var written int64
		for i, b := range c.blocks {
			stored, err := c.stored(b)
			if err != nil {
				return nil, fmt.Errorf("%s, block %d: %w", item, i, err)
			}
			if _, err := out.Write(stored); err != nil {
				return nil, err
			}
			b.item, b.offset, written = 0, written, written+b.length
			index.Blocks = appendRow(index.Blocks, b.row())
		}
		return &index, nil
	})
}

// Needs lists the other cores in which some of this one's blocks lie.
func (c *Core) Needs() []Item { return c.index.Items }

func (c *Core) read(e extent) ([]byte, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	slot := &c.cache[e.block%cachedBlocks]
	if slot.data == nil || slot.block != e.block {
		data, err := c.load(c.blocks[e.block])
		if err != nil {
			return nil, fmt.Errorf("%s, block %d: %w", c.item, e.block, err)
		}
		slot.block, slot.data = e.block, data
	}
	return slot.data[e.start : e.start+e.length], nil
}

func (c *Core) stored(b block) ([]byte, error) {
	source, err := c.source(b.item)
	if err != nil {
		return nil, err
	}
	stored := make([]byte, b.length)
	if _, err := source.ReadAt(stored, b.offset); err != nil && err != io.EOF {
		return nil, err
	}
	if checksum(stored) != b.crc {
		return nil, fmt.Errorf("%w: wrong checksum", ErrDamaged)
	}
	return stored, nil
}

func (c *Core) load(b block) ([]byte, error) {
	stored, err := c.stored(b)
	if err != nil {
		return nil, err
	}
	return decodeBlock(c.index.Encodings[b.encoding], stored, int(b.size))
}

// source returns the blocks entry of the index's nth item.
func (c *Core) source(n int64) (*io.SectionReader, error) {
	if s := c.sources[n]; s != nil {
		return s, nil
	}
	item := c.item
	if n > 0 {
		item = c.index.Items[n-1]
	}
	e, err := findEntry(c.finder, item, leafBlocks)
	if err != nil {
		return nil, err
	}
	c.sources[n], err = e.section()
	return c.sources[n], err
}
