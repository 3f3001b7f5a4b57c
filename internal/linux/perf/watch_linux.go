package perf

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

// writer is an open event.
type writer struct {
	mu sync.Mutex
	fd int // -1 once it is closed
}

// redirectAll reports whether all the events that are open now write to r.
func redirectAll(writers []*writer, r *ring) (all bool) {
	all = true
	for _, w := range writers {
		w.mu.Lock()
		if w.fd >= 0 && unix.IoctlSetInt(w.fd, unix.PERF_EVENT_IOC_SET_OUTPUT, r.fd) != nil {
			all = false
		}
		w.mu.Unlock()
	}
	return all
}

func (w *writer) closed() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.fd < 0
}

// Watch is the events of one cgroup.
type Watch []*writer

// Close ends the events.
func (watch Watch) Close() {
	for _, w := range watch {
		w.mu.Lock()
		fd := w.fd
		w.fd = -1
		w.mu.Unlock()
		unix.Close(fd)
	}
}

// Watch records what the cgroup in dir, and all below it, does on the given CPUs.
// It fails with ledger.ErrSpent if the node has no memory left for their rings.
func (s *Session) Watch(dir string, cpus []int) (Watch, error) {
	cgroup, err := unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", dir, err)
	}
	defer unix.Close(cgroup)
	defer s.opening()()
	s.changing.Lock()
	defer s.changing.Unlock()
	if err := s.openRings(cpus); err != nil {
		return nil, err
	}
	sources, err := s.sources()
	if err != nil {
		return nil, explain(err)
	}
	var watch Watch
	for _, number := range cpus {
		on := s.cpus[number]
		if on == nil {
			continue
		}
		// A relay has one event on each CPU, so a job's further cgroups sample the tracepoints themselves.
		on.relayed = cmp.Or(on.relayed, dir)
		for _, e := range sources.events {
			fd, err := e.open(cgroup, on, on.relayed == dir)
			if err != nil {
				go watch.Close()
				return nil, err
			}
			w, use := &writer{fd: fd}, e.ring
			watch, on.writers[use] = append(watch, w), append(slices.DeleteFunc(on.writers[use], (*writer).closed), w)
		}
	}
	if watch == nil {
		return nil, fmt.Errorf("none of the CPUs %v is online", cpus)
	}
	if s.output.refusal == nil {
		var more Watch
		more, s.output.refusal = s.watchOutput(cgroup, cpus)
		watch = append(watch, more...)
	}
	return watch, nil
}
