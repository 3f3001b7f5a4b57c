package perf

import (
	"encoding/binary"
	"fmt"
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

const maxRecord = 1 << 16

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

// ring is a buffer that the kernel writes. It belongs to an event that is never
// enabled, and so outlives the events of any one cgroup.
type ring struct {
	fd         int
	page       *unix.PerfEventMmapPage
	data       []byte
	purpose    purpose
	head, tail uint64
	seen       uint64 // head, before the copier's present round
	next       int64  // the time of the record at tail
	mapping    []byte
	overHalf   atomic.Bool // it has been more than half full
	replaced   bool        // nothing writes to it any more; guarded by Session.mu
}

func openRing(cpu, size int, use purpose) (*ring, error) {
	attr := newAttr(unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_DUMMY)
	attr.Bits |= unix.PerfBitWatermark
	attr.Wakeup = uint32(min(size, usualRing) / 4)
	if use == forTree {
		attr.Wakeup = 1 << 10 // some twenty new threads, for which the other rings may have to grow
	}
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
	return &ring{fd: fd, page: (*unix.PerfEventMmapPage)(unsafe.Pointer(&memory[0])), data: memory[page:], purpose: use, mapping: memory}, nil
}

func (r *ring) close() {
	_ = unix.Munmap(r.mapping) // fails only for what is no mapping
	unix.Close(r.fd)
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

// full reports whether the kernel may have found no room for a record.
func (r *ring) full() bool {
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
