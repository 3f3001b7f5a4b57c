package observation

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/jobcrash/jobcrash/internal/linux/pythonprobe"
	"github.com/jobcrash/jobcrash/internal/stack/procstate"
)

// Read returns the processes of a recording in the order they started. Of a file
// that was cut short it returns what is whole. Samples stay in r until an event
// is loaded.
func Read(r io.ReaderAt, size int64) ([]*Process, error) {
	if size == 0 {
		return nil, nil
	}
	records, _ := scan(r, size)
	var origin Origin
	if err := records[0][0].decode(r, &origin); err != nil {
		return nil, fmt.Errorf("not a recording of this version of jobcrash: %w", err)
	}
	var processes []*Process
	var problem error
	for owner, parts := range records {
		body, described := parts[0]
		if owner == 0 || !described {
			continue
		}
		s := &stored{file: r, origin: &origin, parts: parts}
		if err := body.decode(r, &s.Entry); err != nil {
			problem = fmt.Errorf("a process in the recording is unreadable: %w", err)
			continue
		}
		processes = append(processes, s.process())
	}
	slices.SortFunc(processes, func(a, b *Process) int { return cmp.Or(a.Start.Compare(b.Start), a.PID-b.PID) })
	return processes, problem
}

// stored is a process and the way to its parts.
type stored struct {
	Entry
	file   io.ReaderAt
	origin *Origin
	parts  map[uint32]span
}

func (s *stored) process() *Process {
	p := &s.Process
	if s.Succeeded {
		p.Status = new(uint32)
	}
	p.Args, p.Env = s.strings(s.ArgsPart), s.strings(s.EnvPart)
	for _, o := range s.Occasions {
		event := o.Event
		event.Load = func() (*procstate.Snapshot, error) { return s.load(o) }
		p.Events = append(p.Events, event)
	}
	if p.Env == nil {
		s.stringsFromStack()
	}
	return p
}

func (s *stored) part(n uint32) ([]byte, error) {
	body, ok := s.parts[n]
	if !ok || n == 0 {
		return nil, errors.New("the recording lacks the sample")
	}
	return body.read(s.file)
}

func (s *stored) strings(part uint32) []string {
	text, _ := s.part(part) // the process may have ended before they were read
	return procstate.SplitStrings(text)
}

// stringsFromStack serves a process that died before /proc could be read.
func (s *stored) stringsFromStack() {
	for _, o := range s.Occasions {
		for _, sample := range o.Samples {
			if sample.TID != s.PID {
				continue
			}
			if _, stack, err := s.thread(sample); err == nil {
				if args, env, err := procstate.Strings(stack); err == nil {
					s.Args, s.Env = args, env
					return
				}
			}
		}
	}
}

func (s *stored) thread(sample Sample) (thread procstate.Thread, stack procstate.Segment, err error) {
	body, err := s.part(sample.Part)
	if err != nil {
		return thread, stack, err
	}
	return sample.Decode(s.origin.Arch, body)
}

func (s *stored) load(o Occasion) (*procstate.Snapshot, error) {
	snap := &procstate.Snapshot{Arch: s.origin.Arch, Taken: o.Time, Signal: o.Signal, Mappings: slices.Clone(s.Mappings)}
	var memory procstate.Segments
	problem := errors.New("no thread was sampled")
	for _, sample := range o.Samples {
		thread, stack, err := s.thread(sample)
		if err != nil {
			problem = err
			continue
		}
		snap.Threads, memory = append(snap.Threads, thread), append(memory, stack)
	}
	if len(snap.Threads) == 0 {
		return nil, fmt.Errorf("process %d: %w", s.PID, problem)
	}
	for _, extent := range o.Memory {
		data, err := s.part(extent.Part)
		if err != nil {
			continue
		}
		if extent.Thread == 0 {
			memory = append(memory, procstate.Segment{Address: extent.Address, Data: data})
		} else if i := slices.IndexFunc(snap.Threads, func(t procstate.Thread) bool { return t.TID == extent.Thread }); i >= 0 {
			snap.Threads[i].Python = pythonprobe.Parse(data)
		}
	}
	for _, m := range s.Mappings {
		if m.Path == procstate.VDSO {
			memory = append(memory, procstate.Segment{Address: m.Start, Data: s.origin.VDSO})
		}
	}
	snap.Memory = memory
	return snap, nil
}
