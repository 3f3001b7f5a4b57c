package perf

import (
	"sync"

	"golang.org/x/sys/unix"

	"github.com/jobcrash/jobcrash/internal/linux/ledger"
	"github.com/jobcrash/jobcrash/internal/linux/writeprobe"
)

// Session is the rings of some CPUs and the events that write to them. It lasts
// as long as the process.
type Session struct {
	*Layout
	memory
	events       []choices
	output       output
	wake         int           // an eventfd that ends the copier's wait
	growRequests chan struct{} // has a value when some ring may be too small

	// Ready has a value when Take has something to return.
	Ready chan struct{}

	mu       sync.Mutex
	room     sync.Cond
	rings    []*ring
	filling  Batch
	spare    []byte
	asked    bool
	load     Load
	tooSmall bool // the rings are smaller than the load needs
}

// Batch is records in order of time, for Parse.
type Batch struct {
	Records []byte
	// Until is a time before which every record is in this batch or an earlier one.
	Until int64
	// These say that a ring was so full that records may be missing. The kernel
	// counts them only ahead of a later record, which may never come.
	EndingsFull, TreeFull bool
	// HandledLost counts samples of handled signals. Other losses are among the records.
	HandledLost uint64
}

// batchSize holds the samples of some 500 threads. There are two batches, and
// only what a burst has touched of them is resident.
const batchSize = 6 << 20

// Open starts a session that claims its rings in account.
func Open(account *ledger.Account, nodeCPUs int) (*Session, error) {
	s := &Session{growRequests: make(chan struct{}, 1), Ready: make(chan struct{}, 1)}
	s.account, s.nodeCPUs, s.cpus = account, nodeCPUs, map[int]*cpu{}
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
	s.output.rings.Store(new([]*outputRing))
	// The probe takes 10 ms to load, and the first step waits longer than that for its other events.
	s.output.load = sync.OnceValues(func() (*writeprobe.Probe, error) { return attachProbe(describeWrites(), nodeCPUs) })
	go func() { _, _ = s.output.load() }() // watchOutput gets the result
	go s.copyForever()
	go s.growForever()
	return s, nil
}

// Flush asks for a batch that holds every record written so far.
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
	s.filling, s.spare = Batch{Records: s.spare[:0], Until: taken.Until}, taken.Records
	s.room.Signal()
	return taken
}

// Now reads the clock that records carry.
func Now() int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // cannot fail for this clock
	return now.Nano()
}
