package perf

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// StackSize is the most stack that a sample holds. A record's length has 16 bits.
const StackSize = 63 << 10

// The kernel's filters, so that routine signals cost no sample. Without a
// handler, all but 17 to 23 (SIGCHLD to SIGURG) and SIGWINCH end the process.
// With one, only those of policy.KeepsHandled are of interest, and a test compares the two.
const (
	fatalFilter   = "sa_handler == 0 && (sig < 17 || sig > 23) && sig != 28"
	handledFilter = "sa_handler > 1 && (sig < 10 || sig == 11 || sig == 15 || sig == 24 || sig == 25 || sig == 31)"
	// The kernel delivers a fatal signal that dumps no core as SIGKILL, so only
	// its sending tells which it was. Result 0 means that it was not ignored.
	sendFilter = "result == 0 && (sig == 1 || sig == 2 || sig == 9 || sig == 10 || (sig > 11 && sig < 16))"
)

// The kprobes' symbols are at fixed addresses, which the kernel is given as numbers.
var (
	exitProbe, prctlProbe   = probeSymbol("exit_group"), probeSymbol("prctl")
	writeProbe, writevProbe = probeSymbol("write"), probeSymbol("writev")
)

func probeSymbol(call string) (name [32]byte) {
	copy(name[:], syscallPrefix+call)
	return name
}

// event is something to open on each CPU.
type event struct {
	name   string
	attr   unix.PerfEventAttr
	filter string
	ring   purpose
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

// choices are ways to learn one thing, the best first.
type choices []event

func describeEvents() (*Layout, []choices, error) {
	tracefs, err := openTracefs()
	if err != nil {
		return nil, nil, fmt.Errorf("mount tracefs: %w", err)
	}
	defer unix.Close(tracefs)
	var l Layout
	var errs [3]error
	l.deliver, errs[0] = readTracepoint(tracefs, "signal/signal_deliver", "sig", "code", "sa_handler")
	l.send, errs[1] = readTracepoint(tracefs, "signal/signal_generate", "sig", "code", "pid")
	l.exec, errs[2] = readTracepoint(tracefs, "sched/sched_process_exec")
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, nil, err
	}

	// A fault wakes the reader at once, while the process can still be read.
	fatal := l.deliver.event("signal_deliver").withStacks()
	fatal.filter, fatal.attr.Wakeup = fatalFilter, 1
	handled := fatal
	handled.filter, handled.ring = handledFilter, forHandled
	send := l.send.event("signal_generate")
	send.filter = sendFilter
	// Only samples can ask for a wake-up, so the exec tracepoint gives one for the
	// records of the process tree.
	tree := l.exec.event("sched_process_exec")
	tree.attr.Wakeup = 1
	// Build ids are not asked for. Kernels from 5.12 would then flag other events' mappings
	// as having one too, and a profiler in the job would take a device number for it.
	tree.attr.Bits |= unix.PerfBitTask | unix.PerfBitComm | unix.PerfBitCommExec | unix.PerfBitMmap | unix.PerfBitMmap2

	exits := systemCall(tracefs, "exit_group", &exitProbe, event.withStacks)
	// prctl is how a process makes itself non-dumpable.
	prctls := systemCall(tracefs, "prctl", &prctlProbe, event.withRegisters)
	if exits == nil || prctls == nil {
		return nil, nil, errors.New("the kernel has neither kprobes nor syscall tracepoints")
	}
	return &l, []choices{{tree}, prctls, {fatal}, {handled}, {send}, exits}, nil
}

// describeWrites returns the ways to probe each call that prints, and the one that exits.
func describeWrites() map[string]choices {
	tracefs, _ := openTracefs() // describeEvents has reported an error
	defer unix.Close(tracefs)
	plain := func(e event) event { return e }
	return map[string]choices{
		"write": systemCall(tracefs, "write", &writeProbe, plain), "writev": systemCall(tracefs, "writev", &writevProbe, plain),
		"exit_group": systemCall(tracefs, "exit_group", &exitProbe, plain),
	}
}

// systemCall prefers a kprobe, which slows only its own call, to a syscall
// tracepoint, which slows every call on the node.
func systemCall(tracefs int, call string, symbol *[32]byte, sampled func(event) event) (ways choices) {
	if text, err := os.ReadFile("/sys/bus/event_source/devices/kprobe/type"); err == nil {
		kind, _ := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 32)
		probe := event{name: "kprobe " + syscallPrefix + call, attr: newAttr(uint32(kind), 0)}
		probe.attr.Ext1 = uint64(uintptr(unsafe.Pointer(symbol)))
		ways = append(ways, sampled(probe))
	}
	if t, err := readTracepoint(tracefs, "syscalls/sys_enter_"+call); err == nil {
		ways = append(ways, sampled(t.event("sys_enter_"+call)))
	}
	return ways
}

// open returns the first choice that the kernel accepts, and forgets those before it.
func (c *choices) open(cgroup int, on *cpu) (int, error) {
	for {
		fd, err := (*c)[0].open(cgroup, on)
		if err == nil || len(*c) == 1 {
			return fd, err
		}
		*c = (*c)[1:]
	}
}

func (e *event) open(cgroup int, on *cpu) (int, error) {
	fd, err := unix.PerfEventOpen(&e.attr, cgroup, on.number, -1, unix.PERF_FLAG_PID_CGROUP|unix.PERF_FLAG_FD_CLOEXEC)
	if err != nil {
		return -1, fmt.Errorf("perf_event_open of %s on CPU %d: %w", e.name, on.number, err)
	}
	err = unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_SET_OUTPUT, on.rings[e.ring].fd)
	if err == nil && e.filter != "" {
		text := append([]byte(e.filter), 0)
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.PERF_EVENT_IOC_SET_FILTER, uintptr(unsafe.Pointer(&text[0]))); errno != 0 {
			err = errno
		}
	}
	if err == nil {
		err = unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_ENABLE, 0)
	}
	if err != nil {
		unix.Close(fd)
		return -1, fmt.Errorf("set up %s on CPU %d: %w", e.name, on.number, err)
	}
	return fd, nil
}
