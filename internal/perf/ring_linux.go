package perf

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	maxRecord = 1 << 16
	leastRing = 256 << 10
	mostRing  = 2 << 20
	burst     = 256 * maxRecord
)

// purpose says which of a CPU's rings a record goes to. With three, a burst of
// samples cannot push out the records that say whose they are, and a runtime that
// faults in a loop cannot push out a last sample.
type purpose int

const (
	forTree purpose = iota
	forHandled
	forEndings
	purposes
)

// ringSizes divides limit among CPUs, each of which takes 7/4 of a power of two.
func ringSizes(limit int64, cpus int) [purposes]int {
	share := min(max(limit/int64(cpus)*4/7, leastRing), mostRing)
	size := 1 << (bits.Len64(uint64(share)) - 1)
	sizes := [...]int{forTree: size / 4, forHandled: size / 2, forEndings: size}
	// With few CPUs, one may have to end every thread while the copier's is held up.
	for sizes[forEndings] < burst && cpus*sizes[forEndings] <= burst && int64(cpus*(2*sizes[forEndings]+size)) <= limit {
		sizes[forEndings] *= 2
	}
	return sizes
}

type cpu struct {
	number int
	rings  [purposes]*ring
}

// ring is a buffer that the kernel writes. It belongs to an event that is never
// enabled, and so outlives the events of any one cgroup.
type ring struct {
	fd         int
	page       *unix.PerfEventMmapPage
	data       []byte
	purpose    purpose
	head, tail uint64
	next       int64 // the time of the record at tail
}

func openRing(cpu, size int, use purpose) (*ring, error) {
	attr := newAttr(unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_DUMMY)
	attr.Bits |= unix.PerfBitWatermark
	attr.Wakeup = uint32(min(size, mostRing) / 4)
	fd, err := unix.PerfEventOpen(&attr, -1, cpu, -1, unix.PERF_FLAG_FD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("perf_event_open on CPU %d: %w", cpu, err)
	}
	page := os.Getpagesize()
	memory, err := unix.Mmap(fd, 0, page+size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		unix.Close(fd)
		return nil, fmt.Errorf("map a ring of %d KiB for CPU %d: %w", size>>10, cpu, err)
	}
	return &ring{fd: fd, page: (*unix.PerfEventMmapPage)(unsafe.Pointer(&memory[0])), data: memory[page:], purpose: use}, nil
}

// word reads at an offset from the tail. Records are aligned, so no word wraps.
func (r *ring) word(offset uint64) uint64 {
	return binary.LittleEndian.Uint64(r.data[(r.tail+offset)&uint64(len(r.data)-1):])
}

func (r *ring) header() (kind uint32, size uint64) {
	h := r.word(0)
	return uint32(h), h >> 48
}

// peek reports whether there is a record, and notes its time.
func (r *ring) peek() bool {
	if r.head = atomic.LoadUint64(&r.page.Data_head); r.head == r.tail {
		return false
	}
	switch kind, size := r.header(); {
	case size < headerSize+trailerSize || size%8 != 0 || size > r.head-r.tail:
		r.advance(r.head - r.tail) // there is no finding the next record
		return false
	case kind == typeSample:
		r.next = int64(r.word(16))
	default:
		r.next = int64(r.word(size - 8))
	}
	return true
}

// crowded reports whether the kernel may have found no room for a record.
func (r *ring) crowded() bool {
	needed := uint64(unix.PathMax + 256)
	if r.purpose != forTree {
		needed = maxRecord
	}
	return uint64(len(r.data))-(r.head-r.tail) < needed
}

func (r *ring) advance(n uint64) {
	r.tail += n
	atomic.StoreUint64(&r.page.Data_tail, r.tail)
}

// take appends the next record. A sample takes StackSize of the ring however
// little stack there is, so the unused room is cut out.
func (r *ring) take(to []byte) []byte {
	kind, size := r.header()
	defer r.advance(size)
	const tail = StackSize + 8 // the stack, and how much of it is filled
	if kind != typeSample || size < tail+32 || r.word(size-tail-8) != StackSize {
		return r.appendBytes(to, size)
	}
	filled := min(r.word(size-8), StackSize)
	room := (filled + 7) &^ 7
	start := uint64(len(to))
	to = binary.LittleEndian.AppendUint64(r.appendBytes(to, size-tail+room), filled)
	binary.LittleEndian.PutUint16(to[start+6:], uint16(uint64(len(to))-start))
	binary.LittleEndian.PutUint64(to[start+size-tail-8:], room)
	return to
}

func (r *ring) appendBytes(to []byte, n uint64) []byte {
	first := r.data[r.tail&uint64(len(r.data)-1):]
	first = first[:min(n, uint64(len(first)))]
	return append(append(to, first...), r.data[:n-uint64(len(first))]...)
}
