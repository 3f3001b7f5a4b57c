package elffile

import (
	"bufio"
	"bytes"
	"debug/elf"
	"encoding/binary"
	"io"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zstd"

	"github.com/jobcrash/jobcrash/internal/stack/symbols/cursor"
)

const (
	blockSize = 128 << 10
	// maxInflated ends the work on one section, restarts included.
	maxInflated = 4 << 30
	maxWindow   = 32 << 20
)

// Budget is a number of bytes that many files may keep in memory between them.
// What does not fit is worked out again when it is next needed.
type Budget struct{ left atomic.Int64 }

// NewBudget returns a budget of so many bytes.
func NewBudget(bytes int64) *Budget {
	b := new(Budget)
	b.left.Store(bytes)
	return b
}

// Take reserves n bytes, if they are left.
func (b *Budget) Take(n int) bool {
	if b.left.Add(-int64(n)) >= 0 {
		return true
	}
	b.left.Add(int64(n))
	return false
}

func (s *Section) openCompressed(budget *Budget) {
	const headerSize = 24
	c := cursor.New(s.Read(0, headerSize))
	method := elf.CompressionType(c.U32())
	c.Skip(4)
	s.inflate(method, headerSize, c.U64(), budget)
}

// openGNUCompressed reads the header of a .zdebug section: "ZLIB" and a size.
func (s *Section) openGNUCompressed(budget *Budget) {
	const headerSize = 12
	if header := s.Read(0, headerSize); len(header) == headerSize && string(header[:4]) == "ZLIB" {
		s.inflate(elf.COMPRESS_ZLIB, headerSize, binary.BigEndian.Uint64(header[4:]), budget)
	}
}

func (s *Section) inflate(method elf.CompressionType, headerSize, size uint64, budget *Budget) {
	s.inflater = &inflater{method: method, packed: s.slice(headerSize, s.size), budget: budget}
	s.size = min(size, maxInflated)
}

// inflater uncompresses a section only as far as it is read. It keeps the
// blocks that the budget allows, and starts over to get back to any other.
type inflater struct {
	method elf.CompressionType
	packed *Section
	budget *Budget

	mu     sync.Mutex
	kept   [][]byte // the first blocks
	stream io.Reader
	next   uint64 // number of the block that stream yields next
	last   []byte // the block before that
	work   uint64
}

func (z *inflater) read(offset, n uint64) []byte {
	z.mu.Lock()
	defer z.mu.Unlock()
	var joined []byte
	for n > 0 {
		block := z.block(offset / blockSize)
		part := block[min(offset%blockSize, uint64(len(block))):]
		if len(part) == 0 {
			break
		}
		part = part[:min(n, uint64(len(part)))]
		if joined == nil && uint64(len(part)) == n {
			return part
		}
		joined = append(joined, part...)
		offset, n = offset+uint64(len(part)), n-uint64(len(part))
	}
	return joined
}

func (z *inflater) block(number uint64) []byte {
	if number < uint64(len(z.kept)) {
		return z.kept[number]
	}
	if z.stream == nil || number+1 < z.next {
		z.stream, z.next = z.open(), 0
	}
	for z.next <= number {
		if z.next > 0 && len(z.last) < blockSize || z.work > maxInflated {
			return nil
		}
		block := make([]byte, blockSize)
		n, _ := io.ReadFull(z.stream, block) // damage ends the section early
		z.last, z.work = block[:n], z.work+blockSize
		if z.next == uint64(len(z.kept)) && z.budget.Take(blockSize) {
			z.kept = append(z.kept, z.last)
		}
		z.next++
	}
	return z.last
}

func (z *inflater) open() io.Reader {
	packed := bufio.NewReaderSize(io.NewSectionReader(z.packed.r, int64(z.packed.offset), int64(z.packed.size)), 32<<10)
	switch z.method {
	case elf.COMPRESS_ZLIB:
		// The checksum is at the end, where reading seldom gets, so zlib's
		// wrapping is skipped rather than paid for.
		if _, err := packed.Discard(2); err == nil {
			return flate.NewReader(packed)
		}
	case elf.COMPRESS_ZSTD:
		// With a concurrency of one the decoder starts nothing that needs closing.
		if r, err := zstd.NewReader(packed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow)); err == nil {
			return r
		}
	}
	return bytes.NewReader(nil)
}
