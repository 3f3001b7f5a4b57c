package perf

import (
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/jobcrash/jobcrash/internal/stack/symbols/cursor"
)

const (
	samplerRing = 128 << 10
	// A trail has three whole samples of this much stack, while a fourth is being written.
	trailStack = 31 << 10
)

// TrailPeriod is how long a thread runs between the samples of its trail.
const TrailPeriod = 100 * time.Millisecond

// Sampler takes the registers and stack of one thread while it runs. The kernel does that in
// a timer's interrupt, so the thread is not stopped and no system call is interrupted.
type Sampler struct {
	fd      int
	mapping []byte
	release func()
}

func openSampler(tid int, period time.Duration, stack uint32) (*Sampler, error) {
	attr := newAttr(unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_TASK_CLOCK)
	attr.Sample_type = unix.PERF_SAMPLE_TID | unix.PERF_SAMPLE_TIME | unix.PERF_SAMPLE_REGS_USER | unix.PERF_SAMPLE_STACK_USER
	attr.Sample, attr.Sample_regs_user, attr.Sample_stack_user = uint64(period), registerMask, stack
	attr.Bits |= unix.PerfBitWriteBackward
	fd, err := unix.PerfEventOpen(&attr, tid, -1, -1, unix.PERF_FLAG_FD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("perf_event_open of a timer: %w", err)
	}
	// The kernel overwrites a ring that is mapped read-only.
	mapping, err := unix.Mmap(fd, 0, os.Getpagesize()+samplerRing, unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		unix.Close(fd)
		return nil, fmt.Errorf("map a timer's ring: %w", err)
	}
	return &Sampler{fd: fd, mapping: mapping, release: func() {}}, nil
}

// SampleOnce takes one sample as soon as the thread has run for a moment.
func SampleOnce(tid int) (*Sampler, error) {
	s, err := openSampler(tid, 100*time.Microsecond, StackSize)
	if err != nil {
		return nil, err
	}
	if err := unix.IoctlSetInt(s.fd, unix.PERF_EVENT_IOC_REFRESH, 1); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// SampleEvery keeps the latest three samples of a thread, which are a period of its CPU time apart.
func SampleEvery(tid int, period time.Duration) (*Sampler, error) {
	s, err := openSampler(tid, period, trailStack)
	if err != nil {
		return nil, err
	}
	if err := unix.IoctlSetInt(s.fd, unix.PERF_EVENT_IOC_ENABLE, 0); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Trail is SampleEvery with a ring that counts among the session's. It fails
// with ledger.ErrSpent rather than take memory that other jobs need to start.
func (s *Session) Trail(tid int) (*Sampler, error) {
	s.changing.Lock()
	_, ceiling := growthLimits(s.account.Limit, len(s.cpus), s.nodeCPUs)
	err := s.account.Claim(s.held+samplerRing, ceiling)
	if err == nil {
		s.held += samplerRing
	}
	s.changing.Unlock()
	if err != nil {
		return nil, err
	}
	release := func() { s.giveBack(samplerRing) }
	trail, err := SampleEvery(tid, TrailPeriod)
	if err != nil {
		release()
		return nil, err
	}
	trail.release = release
	return trail, nil
}

// Samples returns copies of those that the ring holds, the oldest first. The thread
// must have ended, or the sampler be one of SampleOnce.
func (s *Sampler) Samples() (samples []Record) {
	ring := s.mapping[os.Getpagesize():]
	head := atomic.LoadUint64(&(*unix.PerfEventMmapPage)(unsafe.Pointer(&s.mapping[0])).Data_head) // it counts down from 0
	data := make([]byte, min(-head, samplerRing))
	copy(data[copy(data, ring[head%samplerRing:]):], ring)
	for len(data) >= headerSize {
		size := int(binary.LittleEndian.Uint16(data[6:]))
		if size < headerSize || size > len(data) {
			break
		}
		if binary.LittleEndian.Uint32(data) == typeSample {
			body := cursor.New(data[headerSize:size])
			r := Record{PID: readInt(body), TID: readInt(body), Time: int64(body.U64())}
			if r.readThread(body); !body.Short() && r.Registers != nil {
				samples = append(samples, r)
			}
		}
		data = data[size:]
	}
	slices.Reverse(samples)
	return samples
}

// Close ends the sampling.
func (s *Sampler) Close() {
	_ = unix.Munmap(s.mapping) // fails only for what is no mapping
	unix.Close(s.fd)
	s.release()
}
