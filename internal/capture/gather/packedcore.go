//go:build linux

package gather

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"math"
	"os"
	"path"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/ulikunitz/xz"

	"github.com/jobcrash/jobcrash/internal/stack/corefile"
)

const (
	packedBlock  = 64 << 10
	cachedBlocks = 1536 // 96 MiB
	maxPasses    = 32
	// Beyond a few whole passes, starting again may cost only so many bytes.
	wholePasses = 3
	spareBytes  = 4 << 30
)

type unpacker func(io.Reader) (io.ReadCloser, error)

// unpackerOf returns nil for a source that is not compressed.
func unpackerOf(s *source) unpacker {
	if !s.systemd {
		return nil
	}
	return map[string]unpacker{".zst": unpackZstd, ".lz4": unpackLZ4, ".xz": unpackXZ}[path.Ext(s.path)]
}

func unpackLZ4(r io.Reader) (io.ReadCloser, error) { return io.NopCloser(lz4.NewReader(r)), nil }

func unpackZstd(r io.Reader) (io.ReadCloser, error) {
	z, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
	if err != nil {
		return nil, err
	}
	return z.IOReadCloser(), nil
}

func unpackXZ(r io.Reader) (io.ReadCloser, error) {
	x, err := xz.NewReader(bufio.NewReader(r))
	return io.NopCloser(x), err
}

// packed reads a compressed core at any offset, with no copy on disk. It keeps
// the blocks that were asked for, and starts again to reach an earlier one.
type packed struct {
	file   *os.File
	unpack unpacker
	stream io.ReadCloser
	passes int
	spent  int64 // bytes, in all passes
	next   int64 // the block that stream is at
	buffer []byte
	cache  map[int64][]byte

	size, nonzero int64 // as far as the stream has been read
}

// openPacked makes one pass, which finds the size and what unwinding will need.
func openPacked(f *os.File, unpack unpacker) (*content, error) {
	p := &packed{file: f, unpack: unpack, buffer: make([]byte, packedBlock), cache: map[int64][]byte{}}
	core, err := corefile.Open(p, math.MaxInt64)
	if err == nil {
		core.Preload()
		if _, err = p.block(math.MaxInt64); err == io.EOF {
			return &content{p, p, p.size, p.nonzero}, nil
		}
	}
	p.Close()
	return nil, err
}

func (p *packed) Close() error {
	if p.stream != nil {
		p.stream.Close()
	}
	return p.file.Close()
}

func (p *packed) ReadAt(out []byte, offset int64) (n int, err error) {
	for n < len(out) {
		data, err := p.block(offset / packedBlock)
		if err != nil {
			return n, err
		}
		if offset%packedBlock >= int64(len(data)) {
			return n, io.EOF
		}
		copied := copy(out[n:], data[offset%packedBlock:])
		n, offset = n+copied, offset+int64(copied)
	}
	return n, nil
}

var zeroBlock [packedBlock]byte

func (p *packed) block(number int64) ([]byte, error) {
	if data, ok := p.cache[number]; ok {
		return data, nil
	}
	if p.stream == nil || number < p.next {
		if err := p.rewind(); err != nil {
			return nil, err
		}
	}
	var data []byte
	for p.next <= number {
		n, err := io.ReadFull(p.stream, p.buffer)
		if n == 0 || err != nil && err != io.ErrUnexpectedEOF {
			return nil, err
		}
		data = p.buffer[:n]
		if end := p.next*packedBlock + int64(n); end > p.size {
			if p.size = end; !bytes.Equal(data, zeroBlock[:n]) {
				p.nonzero += int64(n)
			}
		}
		// Who goes back follows pointers, as to Python frames, and will do so again.
		if p.passes > 1 && len(p.cache) < cachedBlocks*3/4 && p.cache[p.next] == nil && !bytes.Equal(data, zeroBlock[:n]) {
			p.cache[p.next] = bytes.Clone(data)
		}
		p.next, p.spent = p.next+1, p.spent+int64(n)
	}
	if len(p.cache) >= cachedBlocks {
		// The lowest is the cheapest to reach again.
		oldest := number
		for n := range p.cache {
			oldest = min(oldest, n)
		}
		delete(p.cache, oldest)
	}
	p.cache[number] = bytes.Clone(data)
	return p.cache[number], nil
}

func (p *packed) rewind() error {
	if p.passes++; p.passes > maxPasses || p.spent > wholePasses*p.size+spareBytes {
		return errors.New("too much of a compressed core was needed out of order")
	}
	stream, err := p.unpack(io.NewSectionReader(p.file, 0, math.MaxInt64))
	if err != nil {
		return err
	}
	if p.stream != nil {
		p.stream.Close()
	}
	p.stream, p.next = stream, 0
	return nil
}
