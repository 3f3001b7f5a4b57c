package writeprobe

import (
	"errors"
	"fmt"
	"os"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"
)

// Probe is the maps that the programs share. It lasts as long as the process.
type Probe struct {
	offsets
	// gates and rings hold a perf event for each CPU. A gate has no ring. Sending to it only
	// tells whether the writer is in the event's cgroup, which works in either kind of hierarchy.
	gates, rings *ebpf.Map
	declared     *ebpf.Map // the tasks' own streams
	scratch      *ebpf.Map // a record is too large for a program's stack
}

// New makes the maps. cpus is how many CPUs the node has.
func New(cpus int) (*Probe, error) {
	types, err := os.ReadFile("/sys/kernel/btf/vmlinux")
	if err != nil {
		return nil, fmt.Errorf("the kernel does not describe its types: %w", err)
	}
	p := new(Probe)
	if p.offsets, err = findOffsets(types); err != nil {
		return nil, err
	}
	// Before Linux 5.11 maps count as locked memory. If the limit stays too low, making them fails.
	_ = unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: unix.RLIM_INFINITY, Max: unix.RLIM_INFINITY})
	var errs [4]error
	p.gates, errs[0] = ebpf.NewMap(&ebpf.MapSpec{Type: ebpf.PerfEventArray})
	p.rings, errs[1] = ebpf.NewMap(&ebpf.MapSpec{Type: ebpf.PerfEventArray})
	// Each CPU sets 128 entries of such a map aside for itself.
	p.declared, errs[2] = ebpf.NewMap(&ebpf.MapSpec{Type: ebpf.LRUHash, KeySize: 8, ValueSize: 8, MaxEntries: uint32(1024 + 160*cpus)})
	p.scratch, errs[3] = ebpf.NewMap(&ebpf.MapSpec{Type: ebpf.PerCPUArray, KeySize: 4, ValueSize: headerSize + MaxCopy, MaxEntries: 1})
	return p, errors.Join(errs[:]...)
}

// SetRing names the perf event to which what is printed on a CPU is sent.
func (p *Probe) SetRing(cpu, event int) error { return p.rings.Put(uint32(cpu), uint32(event)) }

// SetGate names the perf event that is active on a CPU while a process of the cgroup runs there.
func (p *Probe) SetGate(cpu, event int) error { return p.gates.Put(uint32(cpu), uint32(event)) }

// Attach runs the program for write, writev or exit_group whenever a perf event fires: a kprobe on the
// call's entry, or else its tracepoint. The program stays until the event is closed.
func (p *Probe) Attach(event int, call string, kprobe bool) error {
	// The kernel lets only a program that declares this licence read memory.
	spec := &ebpf.ProgramSpec{Name: "jobcrash_" + call, Type: ebpf.TracePoint, License: "GPL", Instructions: p.program(call, kprobe)}
	if kprobe {
		spec.Type = ebpf.Kprobe
	}
	program, err := ebpf.NewProgram(spec)
	if err != nil {
		return err
	}
	defer program.Close()
	return unix.IoctlSetInt(event, unix.PERF_EVENT_IOC_SET_BPF, program.FD())
}
