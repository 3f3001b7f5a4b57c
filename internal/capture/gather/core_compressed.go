//go:build linux

package gather

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"math"
	"os"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/ulikunitz/xz"

	"github.com/jobcrash/jobcrash/internal/stack/corefile"
)

const (
	blockSize    = 64 << 10
	cachedBlocks = 1536 // 96 MiB
	maxPasses    = 32
	// Beyond a few whole passes, starting again may cost only so many bytes.
	wholePasses = 3
	spareBytes  = 4 << 30
)

type decompressor func(io.Reader) (io.ReadCloser, error)

var decompressors = map[string]decompressor{".zst": decompressZstd, ".lz4": decompressLZ4, ".xz": decompressXZ}

func decompressLZ4(r io.Reader) (io.ReadCloser, error) { return io.NopCloser(lz4.NewReader(r)), nil }

func decompressZstd(r io.Reader) (io.ReadCloser, error) {
	z, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
	if err != nil {
		return nil, err
	}
	return z.IOReadCloser(), nil
}

func decompressXZ(r io.Reader) (io.ReadCloser, error) {
	x, err := xz.NewReader(bufio.NewReader(r))
	return io.NopCloser(x), err
}

// compressedCore reads a compressed core at any offset, with no copy on disk. It keeps
// the blocks that were asked for, and starts again to reach an earlier one.
type compressedCore struct {
	file       *os.File
	decompress decompressor
	stream     io.ReadCloser
	passes     int
	spent      int64 // bytes, in all passes
	next       int64 // the block that stream is at
	buffer     []byte
	cache      map[int64][]byte

	size, nonzero int64 // as far as the stream has been read
}

// openCompressed makes one pass, which finds the size and what unwinding will need.
func openCompressed(f *os.File, decompress decompressor) (*content, error) {
	c := &compressedCore{file: f, decompress: decompress, buffer: make([]byte, blockSize), cache: map[int64][]byte{}}
	core, err := corefile.Open(c, math.MaxInt64)
	if err == nil {
		core.Preload()
		if _, err = c.block(math.MaxInt64); err == io.EOF {
			return &content{c, c, c.size, c.nonzero}, nil
		}
	}
	c.Close()
	return nil, err
}

func (c *compressedCore) Close() error {
	if c.stream != nil {
		c.stream.Close()
	}
	return c.file.Close()
}

func (c *compressedCore) ReadAt(out []byte, offset int64) (n int, err error) {
	for n < len(out) {
		data, err := c.block(offset / blockSize)
		if err != nil {
			return n, err
		}
		if offset%blockSize >= int64(len(data)) {
			return n, io.EOF
		}
		copied := copy(out[n:], data[offset%blockSize:])
		n, offset = n+copied, offset+int64(copied)
	}
	return n, nil
}

var zeroBlock [blockSize]byte

func (c *compressedCore) block(number int64) ([]byte, error) {
	if data, ok := c.cache[number]; ok {
		return data, nil
	}
	if c.stream == nil || number < c.next {
		if err := c.rewind(); err != nil {
			return nil, err
		}
	}
	var data []byte
	for c.next <= number {
		n, err := io.ReadFull(c.stream, c.buffer)
		if n == 0 || err != nil && err != io.ErrUnexpectedEOF {
			return nil, err
		}
		data = c.buffer[:n]
		if end := c.next*blockSize + int64(n); end > c.size {
			if c.size = end; !bytes.Equal(data, zeroBlock[:n]) {
				c.nonzero += int64(n)
			}
		}
		// A reader that went back once is following pointers, as to Python frames, and will go back again.
		if c.passes > 1 && len(c.cache) < cachedBlocks*3/4 && c.cache[c.next] == nil && !bytes.Equal(data, zeroBlock[:n]) {
			c.cache[c.next] = bytes.Clone(data)
		}
		c.next, c.spent = c.next+1, c.spent+int64(n)
	}
	if len(c.cache) >= cachedBlocks {
		// The lowest block is the cheapest to reach again.
		lowest := number
		for n := range c.cache {
			lowest = min(lowest, n)
		}
		delete(c.cache, lowest)
	}
	c.cache[number] = bytes.Clone(data)
	return c.cache[number], nil
}

func (c *compressedCore) rewind() error {
	if c.passes++; c.passes > maxPasses || c.spent > wholePasses*c.size+spareBytes {
		return errors.New("too much of a compressed core was needed out of order")
	}
	stream, err := c.decompress(io.NewSectionReader(c.file, 0, math.MaxInt64))
	if err != nil {
		return err
	}
	if c.stream != nil {
		c.stream.Close()
	}
	c.stream, c.next = stream, 0
	return nil
}
