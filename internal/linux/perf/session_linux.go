package perf

import (
	"fmt"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/jobcrash/jobcrash/internal/linux/ledger"
	"github.com/jobcrash/jobcrash/internal/linux/security"
	"github.com/jobcrash/jobcrash/internal/linux/writeprobe"
)

// Session is the rings of some CPUs and the events that write to them. It lasts
// as long as the process.
type Session struct {
	*Layout
	*probes
	memory
	sources      func() (sources, error)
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
	tracefs, err := openTracefs()
	if err != nil {
		return nil, explain(fmt.Errorf("%w: %w", ErrNoTracefs, err))
	}
	s.probes = &probes{tracefs: tracefs}
	if s.Layout, err = readLayout(tracefs); err != nil {
		return nil, explain(err)
	}
	allowDescriptors(nodeCPUs)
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
	// The probes load while Slurm prepares the first step's tasks.
	s.sources = sync.OnceValues(func() (sources, error) { return s.openSources(s.Layout) })
	s.output.load = sync.OnceValues(func() (*writeprobe.Probe, error) { return s.attachWrites(nodeCPUs) })
	go func() { _, _ = s.sources() }()     // Watch gets the result
	go func() { _, _ = s.output.load() }() // watchOutput gets the result
	go s.copyForever()
	go s.growForever()
	return s, nil
}

// explain names lockdown, under which the kernel only seems to lack what it refuses.
func explain(err error) error {
	if security.Lockdown() == security.Confidentiality {
		return fmt.Errorf("%w: %w", security.ErrLockdown, err)
	}
	return err
}

// allowDescriptors raises the limit on open files where it is too low for a node's events, as 4,096 is for 256 CPUs.
func allowDescriptors(cpus int) {
	const perCPU, others = 32, 4096
	var limit unix.Rlimit
	if needed := uint64(others + perCPU*cpus); unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) == nil && limit.Max < needed {
		_ = unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: needed, Max: needed}) // if it stays too low, opening says so
	}
}

// Fallbacks says why the session samples tracepoints directly, where the site's BPF programs can hide them,
// and why it uses syscall tracepoints, which slow every system call. Each is nil if it does not.
func (s *Session) Fallbacks() (noRelay, noKprobes error) {
	sources, _ := s.sources() // Watch reports the error
	return sources.noRelay, sources.noKprobes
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
