package perf

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

// mappedEvent is an event with a buffer that the kernel writes.
type mappedEvent struct {
	fd      int
	page    *unix.PerfEventMmapPage
	data    []byte
	mapping []byte
}

// How a buffer is mapped decides what the kernel does when it is full.
const (
	preserved   = unix.PROT_READ | unix.PROT_WRITE
	overwritten = unix.PROT_READ
)

// newRingAttr describes an event that is never enabled, and wakes its reader each time others have written so many bytes.
func newRingAttr(watermark int) unix.PerfEventAttr {
	attr := newAttr(unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_DUMMY)
	attr.Bits |= unix.PerfBitWatermark
	attr.Wakeup = uint32(watermark)
	return attr
}

func openMapped(attr unix.PerfEventAttr, cpu, size, whenFull int) (m mappedEvent, err error) {
	if m.fd, err = unix.PerfEventOpen(&attr, -1, cpu, -1, unix.PERF_FLAG_FD_CLOEXEC); err != nil {
		return m, fmt.Errorf("perf_event_open on CPU %d: %w", cpu, err)
	}
	page := unix.Getpagesize()
	if m.mapping, err = unix.Mmap(m.fd, 0, page+size, whenFull, unix.MAP_SHARED); err != nil {
		unix.Close(m.fd)
		return m, fmt.Errorf("map a ring of %d KiB for CPU %d: %w", size>>10, cpu, err)
	}
	m.page, m.data = (*unix.PerfEventMmapPage)(unsafe.Pointer(&m.mapping[0])), m.mapping[page:]
	return m, nil
}

func (m *mappedEvent) close() {
	_ = unix.Munmap(m.mapping) // fails only for what is no mapping
	unix.Close(m.fd)
}
