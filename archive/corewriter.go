package archive

import (
	"bytes"
	"io"

	"github.com/klauspost/compress/zip"
)

const (
	pageSize  = 4096
	blockSize = 1 << 20
)

// WriteCore adds a core, read once from start to end. Pages of zeros take no room.
func (w *Writer) WriteCore(item Item, core io.Reader) error {
	if err := w.claim(item); err != nil {
		return err
	}
	packer := &corePacker{index: coreIndex{Encodings: encodings}}
	err := w.stream(item.entry(leafBlocks), zip.Store, func(out io.Writer) error {
		return packer.pack(out, core)
	})
	if err != nil {
		return err
	}
	record, err := encode(&packer.index)
	if err != nil {
		return err
	}
	return w.write(item.entry(leafIndex), methodZstd, bytes.NewReader(record))
}

// corePacker gathers a core's pages into blocks.
type corePacker struct {
	index   coreIndex
	pending []byte // of the block being filled
	buffer  []byte
	extent  extent // being extended
	blocks  int64
	written int64
}

var zeroPage [pageSize]byte

func (p *corePacker) pack(out io.Writer, core io.Reader) error {
	p.pending, p.buffer = make([]byte, 0, blockSize), make([]byte, 0, blockSize+pageSize)
	chunk := make([]byte, blockSize)
	in := &watchedReader{r: core}
	for n := len(chunk); n == len(chunk); {
		if n, _ = io.ReadFull(in, chunk); in.err != nil {
			return in.err
		}
		for start := 0; start < n; start += pageSize {
			p.addPage(chunk[start:min(start+pageSize, n)])
			if len(p.pending) == blockSize {
				if err := p.flush(out); err != nil {
					return err
				}
			}
		}
	}
	return p.flush(out)
}

func (p *corePacker) addPage(page []byte) {
	offset := p.index.Size
	p.index.Size += int64(len(page))
	if bytes.Equal(page, zeroPage[:len(page)]) {
		p.endExtent()
		return
	}
	if p.extent.length == 0 {
		p.extent = extent{offset: offset, block: p.blocks, start: int64(len(p.pending))}
	}
	p.extent.length += int64(len(page))
	p.pending = append(p.pending, page...)
}

func (p *corePacker) endExtent() {
	if p.extent.length > 0 {
		p.index.Extents = appendRow(p.index.Extents, p.extent.row())
		p.extent.length = 0
	}
}

func (p *corePacker) flush(out io.Writer) error {
	p.endExtent()
	if len(p.pending) == 0 {
		return nil
	}
	encoding, stored := encodeBlock(p.buffer, p.pending)
	b := block{
		encoding: int64(encoding), offset: p.written, length: int64(len(stored)),
		size: int64(len(p.pending)), crc: checksum(stored),
	}
	p.index.Blocks = appendRow(p.index.Blocks, b.row())
	p.blocks++
	p.written += b.length
	p.pending = p.pending[:0]
	_, err := out.Write(stored)
	return err
}
