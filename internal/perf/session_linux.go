package perf

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

// Session is the rings of some CPUs and the events that write to them. It lasts
// as long as the process.
type Session struct {
	*Layout
	events    []choices
	ringLimit int64
	cpus      map[int]*cpu
	wake      int // an eventfd that ends the copier's wait

	// Ready has a value when Take has something to return.
	Ready chan struct{}

	mu      sync.Mutex
	room    sync.Cond
	rings   []*ring
	filling Batch
	spare   []byte
	asked   bool
}

// Batch is records in order of time, for Parse.
type Batch struct {
	Records []byte
	// Horizon is a time before which every record is in this batch or an earlier one.
	Horizon int64
	// These say that a ring was so full that records may be missing. The kernel
	// counts them only ahead of a later record, which may never come.
	EndingsCrowded, TreeCrowded bool
	// HandledLost counts samples of handled signals. Other losses are among the records.
	HandledLost uint64
}

// batchSize holds the samples of some 500 threads. There are two batches, and
// only what a burst has touched of them is resident.
const batchSize = 6 << 20

// Open starts a session whose rings total at most ringLimit, or the least that will do.
func Open(ringLimit int64) (*Session, error) {
	s := &Session{ringLimit: ringLimit, cpus: map[int]*cpu{}, Ready: make(chan struct{}, 1)}
	s.room.L = &s.mu
	var err error
	if s.Layout, s.events, err = describeEvents(); err != nil {
		return nil, err
	}
	buffers, err := unix.Mmap(-1, 0, 2*batchSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return nil, err
	}
	_ = unix.Madvise(buffers, unix.MADV_NOHUGEPAGE) // only saves memory
	s.filling.Records, s.spare = buffers[:0:batchSize], buffers[batchSize:batchSize]
	if s.wake, err = unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK); err != nil {
		return nil, err
	}
	go s.copyForever()
	return s, nil
}

// Watch is the events of one cgroup.
type Watch []int

// Close ends the events. The kernel can take tens of milliseconds over each.
func (w Watch) Close() {
	for _, fd := range w {
		unix.Close(fd)
	}
}

// Watch records what the cgroup in dir, and all below it, does on the given CPUs.
func (s *Session) Watch(dir string, cpus []int) (Watch, error) {
	cgroup, err := unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", dir, err)
	}
	defer unix.Close(cgroup)
	var w Watch
	for _, number := range cpus {
		on, err := s.cpu(number, len(cpus))
		if errors.Is(err, unix.ENODEV) {
			continue // offline
		}
		for i := 0; i < len(s.events) && err == nil; i++ {
			var fd int
			if fd, err = s.events[i].open(cgroup, on); err == nil {
				w = append(w, fd)
			}
		}
		if err != nil {
			go w.Close()
			return nil, err
		}
	}
	if w == nil {
		return nil, fmt.Errorf("none of the CPUs %v is online", cpus)
	}
	s.Flush()
	return w, nil
}

func (s *Session) cpu(number, of int) (c *cpu, err error) {
	if c = s.cpus[number]; c != nil {
		return c, nil
	}
	c = &cpu{number: number}
	for use, size := range ringSizes(s.ringLimit, of) {
		if c.rings[use], err = openRing(number, size, purpose(use)); err != nil {
			return nil, err
		}
	}
	s.cpus[number] = c
	s.mu.Lock()
	defer s.mu.Unlock()
	// The copier keeps the slice that it last saw.
	s.rings = append(slices.Clip(s.rings), c.rings[:]...)
	return c, nil
}

// Flush asks for a batch whose horizon is later than now.
func (s *Session) Flush() {
	s.mu.Lock()
	s.asked = true
	s.mu.Unlock()
	_, _ = unix.Write(s.wake, []byte{1, 0, 0, 0, 0, 0, 0, 0}) // fails only if it is awake already
}

// Take returns what has been copied. Its bytes last until the next call.
func (s *Session) Take() Batch {
	s.mu.Lock()
	defer s.mu.Unlock()
	taken := s.filling
	s.filling, s.spare = Batch{Records: s.spare[:0], Horizon: taken.Horizon}, taken.Records
	s.room.Signal()
	return taken
}

// Now reads the clock that records carry.
func Now() int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // cannot fail for this clock
	return now.Nano()
}
