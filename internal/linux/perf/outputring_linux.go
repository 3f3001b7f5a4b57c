package perf

import (
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/jobcrash/jobcrash/internal/linux/writeprobe"
	"github.com/jobcrash/jobcrash/internal/stack/symbols/cursor"
)

const outputRingSize = 128 << 10

// Write is something that a process printed.
type Write struct {
	writeprobe.Write
	Time int64
	PID  int
	// AfterLoss marks the oldest write that was left in a ring whose earlier ones were overwritten.
	AfterLoss bool
}

// outputRing is written backwards, over its oldest records. So a process's
// last words are there however much it printed before, and however late the reader is.
type outputRing struct {
	fd, cpu int
	page    *unix.PerfEventMmapPage
	data    []byte
	head    uint64 // as last read; it counts down
}

func outputAttr() unix.PerfEventAttr {
	attr := newAttr(unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_BPF_OUTPUT)
	attr.Bits = attr.Bits&^unix.PerfBitDisabled | unix.PerfBitWriteBackward | unix.PerfBitWatermark
	attr.Wakeup = outputRingSize / 2
	return attr
}

func openOutputRing(cpu int) (*outputRing, error) {
	attr := outputAttr()
	fd, err := unix.PerfEventOpen(&attr, -1, cpu, -1, unix.PERF_FLAG_FD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("perf_event_open on CPU %d: %w", cpu, err)
	}
	// The kernel overwrites a ring that is mapped read-only.
	page := os.Getpagesize()
	memory, err := unix.Mmap(fd, 0, page+outputRingSize, unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		unix.Close(fd)
		return nil, fmt.Errorf("map a ring for the output of CPU %d: %w", cpu, err)
	}
	return &outputRing{fd: fd, cpu: cpu, page: (*unix.PerfEventMmapPage)(unsafe.Pointer(&memory[0])), data: memory[page:]}, nil
}

// read appends the new writes, the oldest first.
func (r *outputRing) read(writes []Write) []Write {
	head := atomic.LoadUint64(&r.page.Data_head)
	written := r.head - head
	if r.head = head; written == 0 {
		return writes
	}
	data := make([]byte, min(written, outputRingSize))
	copy(data[copy(data, r.data[head%outputRingSize:]):], r.data)
	// The kernel may have written over the end of the copy meanwhile, and be writing one record more.
	const largestRecord = writeprobe.MaxCopy + 128
	spoiled := min(head-atomic.LoadUint64(&r.page.Data_head)+largestRecord, outputRingSize)
	data = data[:min(written, outputRingSize-spoiled)]

	first, lost := len(writes), uint64(len(data)) < written
	for len(data) >= headerSize {
		size := int(binary.LittleEndian.Uint16(data[6:]))
		if size < headerSize || size > len(data) {
			break
		}
		body := cursor.New(data[headerSize:size])
		pid, _, time := readInt(body), readInt(body), int64(body.U64())
		if w, ok := writeprobe.Parse(body.Bytes(uint64(body.U32()))); ok && binary.LittleEndian.Uint32(data) == typeSample {
			writes = append(writes, Write{Write: w, Time: time, PID: pid})
		}
		data = data[size:]
	}
	if slices.Reverse(writes[first:]); len(writes) > first {
		writes[first].AfterLoss = lost
	} else if lost {
		writes = append(writes, Write{Time: Now(), AfterLoss: true})
	}
	return writes
}
