package perf

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jobcrash/jobcrash/internal/linux/writeprobe"
)

// output is what copies the text that the watched processes print. A session does without it if the kernel refuses.
type output struct {
	load    func() (*writeprobe.Probe, error)
	refusal error
	rings   atomic.Pointer[[]*outputRing]
}

// NoOutput says why Writes misses what is printed, or is nil.
func (s *Session) NoOutput() error { return s.output.refusal }

func (p *probes) attachWrites(cpus int) (*writeprobe.Probe, error) {
	defer p.opening()()
	probe, err := writeprobe.New(cpus)
	if err != nil {
		return nil, err
	}
	for _, k := range []kprobe{writePrograms, writevPrograms, exitPrograms} {
		if err := p.attach(k, func(event int, kprobe bool) error { return probe.Attach(event, k.call, kprobe) }); err != nil {
			return nil, err
		}
	}
	return probe, nil
}

// watchOutput returns the events that it has opened, even if it then failed.
func (s *Session) watchOutput(cgroup int, cpus []int) (watch Watch, err error) {
	probe, err := s.output.load()
	if err != nil {
		return nil, err
	}
	if err := s.openOutputRings(cpus); err != nil {
		return nil, err
	}
	for _, r := range *s.output.rings.Load() {
		if !slices.Contains(cpus, r.cpu) {
			continue
		}
		gate := outputAttr()
		gate.Sample_type = 0
		fd, err := unix.PerfEventOpen(&gate, cgroup, r.cpu, -1, unix.PERF_FLAG_PID_CGROUP|unix.PERF_FLAG_FD_CLOEXEC)
		if err != nil {
			return watch, fmt.Errorf("perf_event_open for output on CPU %d: %w", r.cpu, err)
		}
		watch = append(watch, &writer{fd: fd})
		if err := errors.Join(probe.SetRing(r.cpu, r.fd), probe.SetGate(r.cpu, fd)); err != nil {
			return watch, err
		}
	}
	return watch, nil
}

func (s *Session) openOutputRings(cpus []int) error {
	rings := slices.Clone(*s.output.rings.Load())
	known := len(rings)
	missing := slices.DeleteFunc(slices.Clone(cpus), func(cpu int) bool {
		return s.cpus[cpu] == nil || slices.ContainsFunc(rings, func(r *outputRing) bool { return r.cpu == cpu })
	})
	if len(missing) == 0 {
		return nil
	}
	defer s.trimClaim()
	if s.account.Claim(s.held+int64(len(missing))*outputRingSize, s.account.Limit) != nil {
		return errNoRoom
	}
	for _, cpu := range missing {
		r, err := openOutputRing(cpu)
		if err != nil {
			return err
		}
		rings, s.held = append(rings, r), s.held+outputRingSize
	}
	s.output.rings.Store(&rings)
	go s.flushWhilePrinting(rings[known:])
	return nil
}

// flushWhilePrinting has rings read before their oldest text is overwritten. It pauses
// in between, so that a flood costs the recorder little: only its end is wanted.
func (s *Session) flushWhilePrinting(rings []*outputRing) {
	var fds []unix.PollFd
	for _, r := range rings {
		fds = append(fds, unix.PollFd{Fd: int32(r.fd), Events: unix.POLLIN})
	}
	for {
		ready, _ := unix.Poll(fds, -1) // an error only costs a flush
		s.Flush()
		time.Sleep(time.Duration(20+10*max(ready, 0)) * time.Millisecond)
	}
}

// Writes adds what has been printed since the last call to some earlier writes, and sorts them by time.
func (s *Session) Writes(writes []Write) []Write {
	for _, r := range *s.output.rings.Load() {
		writes = r.read(writes)
	}
	slices.SortStableFunc(writes, func(a, b Write) int { return int(a.Time - b.Time) })
	return writes
}
