package perf

import (
	"cmp"
	"fmt"
	"unsafe"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"
)

// StackSize is the most stack that a sample holds. A record's length has 16 bits.
const StackSize = 63 << 10

// event is something to open on each CPU.
type event struct {
	name   string
	attr   unix.PerfEventAttr
	filter string
	ring   purpose
	relay  *ebpf.Map // if set, an event can take its samples from a relay by being put here
}

func newAttr(kind uint32, config uint64) unix.PerfEventAttr {
	return unix.PerfEventAttr{
		Type: kind, Config: config, Size: uint32(unsafe.Sizeof(unix.PerfEventAttr{})), Sample: 1,
		Sample_type: unix.PERF_SAMPLE_TID | unix.PERF_SAMPLE_TIME | unix.PERF_SAMPLE_RAW,
		Bits:        unix.PerfBitDisabled | unix.PerfBitSampleIDAll | unix.PerfBitUseClockID,
		Clockid:     unix.CLOCK_MONOTONIC,
	}
}

func (t tracepoint) event(name string) event {
	return event{name: name, attr: newAttr(unix.PERF_TYPE_TRACEPOINT, uint64(t.id))}
}

func (e event) withRegisters() event {
	e.attr.Sample_type |= unix.PERF_SAMPLE_REGS_USER
	e.attr.Sample_regs_user = registerMask
	return e
}

func (e event) withStacks() event {
	e.ring = forEndings
	e.attr.Sample_type |= unix.PERF_SAMPLE_STACK_USER
	e.attr.Sample_stack_user = StackSize
	return e.withRegisters()
}

func readLayout(tracefs int) (*Layout, error) {
	var l Layout
	var errs [3]error
	l.deliver, errs[0] = readTracepoint(tracefs, "signal/signal_deliver", "sig", "code", "sa_handler")
	l.send, errs[1] = readTracepoint(tracefs, "signal/signal_generate", "sig", "code", "pid")
	l.exec, errs[2] = readTracepoint(tracefs, "sched/sched_process_exec")
	return &l, cmp.Or(errs[:]...)
}

// sources are a session's events, and what the kernel has refused of the best ways to get them.
type sources struct {
	events             []event
	noRelay, noKprobes error
}

func (p *probes) openSources(l *Layout) (s sources, err error) {
	defer p.opening()()
	// A fault wakes the reader at once, while the process can still be read.
	fatal := l.deliver.event("signal_deliver").withStacks()
	fatal.filter, fatal.attr.Wakeup = "sa_handler == 0 && "+fatalSignals.filter(), 1
	handled := fatal
	handled.filter, handled.ring = "sa_handler > 1 && "+handledSignals.filter(), forHandled
	send := l.send.event("signal_generate")
	send.filter = "result == 0 && " + sentSignals.filter() // it was not ignored
	// Only samples can ask for a wake-up, so the exec tracepoint gives one for the
	// records of the process tree.
	tree := l.exec.event("sched_process_exec")
	tree.attr.Wakeup = 1
	// Build ids are not asked for. Kernels from 5.12 would then flag other events' mappings
	// as having one too, and a profiler in the job would take a device number for it.
	tree.attr.Bits |= unix.PerfBitTask | unix.PerfBitComm | unix.PerfBitCommExec | unix.PerfBitMmap | unix.PerfBitMmap2

	for _, source := range []struct {
		tracepoint
		write  relayCode
		events []*event
	}{{l.exec, relayExec, []*event{&tree}}, {l.deliver, relayDeliver, []*event{&fatal, &handled}}, {l.send, relaySend, []*event{&send}}} {
		e := source.events[0]
		if refusal := p.relay(e.name, source.tracepoint, source.write, source.events); refusal != nil {
			s.noRelay = cmp.Or(s.noRelay, refusal)
			fd, err := openOnce(e.attr)
			if err != nil {
				return s, fmt.Errorf("perf_event_open of %s: %w", e.name, err)
			}
			p.keepAnchor(fd, e.name)
		}
	}
	exits, err := s.systemCall(p, exitSamples)
	if err != nil {
		return s, err
	}
	// prctl is how a process makes itself non-dumpable.
	prctls, err := s.systemCall(p, prctlSamples)
	s.events = []event{tree, prctls.withRegisters(), fatal, handled, send, exits.withStacks()}
	return s, err
}

// systemCall prefers a kprobe, which slows only its own call, to a syscall
// tracepoint, which slows every call on the node.
func (s *sources) systemCall(p *probes, k kprobe) (event, error) {
	name := kprobeGroup + "/" + k.name
	t, fd, refusal := p.openKprobe(k)
	if refusal != nil {
		s.noKprobes, name = cmp.Or(s.noKprobes, refusal), syscallTracepoint(k.call)
		var err error
		if t, fd, err = p.openTracepoint(name); err != nil {
			return event{}, fmt.Errorf("neither kprobes (%w) nor syscall tracepoints (%w) work", refusal, err)
		}
	}
	p.keepAnchor(fd, name)
	return t.event(name), nil
}

// open uses the event's relay if it has one and may.
func (e event) open(cgroup int, on *cpu, mayRelay bool) (int, error) {
	if !mayRelay {
		e.relay = nil
	} else if e.relay != nil {
		e.attr.Type, e.attr.Config, e.filter = unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_BPF_OUTPUT, ""
	}
	// Enabling it later would interrupt the CPU a second time. It writes nothing until it has a ring.
	e.attr.Bits &^= unix.PerfBitDisabled
	fd, err := unix.PerfEventOpen(&e.attr, cgroup, on.number, -1, unix.PERF_FLAG_PID_CGROUP|unix.PERF_FLAG_FD_CLOEXEC)
	if err != nil {
		return -1, fmt.Errorf("perf_event_open of %s on CPU %d: %w", e.name, on.number, err)
	}
	if e.filter != "" {
		text := append([]byte(e.filter), 0)
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.PERF_EVENT_IOC_SET_FILTER, uintptr(unsafe.Pointer(&text[0]))); errno != 0 {
			err = errno
		}
	}
	if err == nil {
		err = unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_SET_OUTPUT, on.rings[e.ring].fd)
	}
	if err == nil && e.relay != nil {
		err = e.relay.Put(uint32(on.number), uint32(fd))
	}
	if err != nil {
		unix.Close(fd)
		return -1, fmt.Errorf("set up %s on CPU %d: %w", e.name, on.number, err)
	}
	return fd, nil
}
