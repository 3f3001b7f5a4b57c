// Package perf watches a cgroup through the kernel's perf events: forks, execs
// and mappings, and a thread's registers and stack as it takes a signal or exits.
// It delivers the records of all CPUs in order of time, and draws no conclusions.
package perf

import (
	"bytes"
	"encoding/binary"
	"errors"
)

// Kind says what a Record reports.
type Kind int

// The kinds of Record.
const (
	Other   Kind = iota
	Fork         // of a process, or of a thread if PID equals Parent
	Exec         // the point of no return, before the new program is mapped
	Map          // an executable mapping
	Gone         // a thread has ended, or has executed a privileged program
	Lost         // a ring was full
	Deliver      // a thread takes a signal
	Send         // a thread sends one
	Exit         // a thread calls exit_group
	Prctl        // a thread calls prctl
)

// Record is one event. Its slices point into the bytes it was parsed from.
type Record struct {
	Kind     Kind
	Time     int64 // CLOCK_MONOTONIC
	PID, TID int   // in the reader's pid namespace
	Parent   int

	Start, End, Offset, Inode uint64
	Path                      []byte

	Count uint64 // of lost records

	// GlobalTID is TID, and Target the receiver of a Send, in the first pid namespace.
	GlobalTID, Target int
	Signal, Code      int
	Handled           bool
	Registers         []byte // as perf orders them; see AppendRegisters
	Stack             []byte
}

// Layout says where the kernel at hand puts its tracepoints' fields.
type Layout struct {
	deliver, send, exec tracepoint
}

// tracepoint is an id, and the offsets of fields by name.
type tracepoint struct {
	id     uint16
	fields map[string]int
}

// From linux/perf_event.h, which systems that only read recordings lack.
const (
	typeLost   = 2
	typeComm   = 3
	typeExit   = 4
	typeFork   = 7
	typeSample = 9
	typeMmap2  = 10

	miscCommExec = 1 << 13
	abi64        = 2

	headerSize  = 8
	trailerSize = 16 // pid, tid and time end each record but a sample
)

var errMalformed = errors.New("malformed perf record")

// Parse decodes the first record of data and returns the rest. If not even its
// length makes sense, there is no rest.
func (l *Layout) Parse(data []byte) (r Record, rest []byte, err error) {
	header := fields{data: data}
	kind, misc, size := header.u32(), header.u16(), int(header.u16())
	if header.short || size < headerSize+trailerSize || size > len(data) {
		return r, nil, errMalformed
	}
	body := fields{data: data[headerSize:size]}
	if kind == typeSample {
		l.sample(&r, &body)
	} else {
		r.Time = int64(binary.LittleEndian.Uint64(data[size-8:]))
		body.data = body.data[:len(body.data)-trailerSize]
		r.sideband(kind, misc, &body)
	}
	if body.short {
		return Record{}, data[size:], errMalformed
	}
	return r, data[size:], nil
}

func (r *Record) sideband(kind uint32, misc uint16, f *fields) {
	switch kind {
	case typeLost:
		f.u64()
		r.Kind, r.Count = Lost, f.u64()
	case typeComm:
		if misc&miscCommExec != 0 {
			r.Kind, r.PID, r.TID = Exec, f.int(), f.int()
		}
	case typeFork:
		r.Kind, r.PID, r.Parent, r.TID = Fork, f.int(), f.int(), f.int()
	case typeExit:
		r.Kind, r.PID, r.Parent, r.TID = Gone, f.int(), f.int(), f.int()
	case typeMmap2:
		r.Kind, r.PID, r.TID, r.Start = Map, f.int(), f.int(), f.u64()
		r.End, r.Offset = r.Start+f.u64(), f.u64()
		f.u64() // the device, which overlays and NFS report differently to stat
		// A flag that says "build id" here was meant for another program's event.
		r.Inode = f.u64()
		f.take(16) // generation, protection and flags
		r.Path, _, _ = bytes.Cut(f.data, []byte{0})
	}
}

func (l *Layout) sample(r *Record, f *fields) {
	r.PID, r.TID, r.Time = f.int(), f.int(), int64(f.u64())
	raw := f.take(uint64(f.u32()))
	at := func(offset int) *fields { return &fields{data: raw[min(offset, len(raw)):]} }
	r.GlobalTID = at(4).int()
	switch at(0).u16() {
	case l.exec.id:
		return
	case l.send.id:
		t := l.send.fields
		r.Kind, r.Signal, r.Code, r.Target = Send, at(t["sig"]).int(), at(t["code"]).int(), at(t["pid"]).int()
		return
	case l.deliver.id:
		t := l.deliver.fields
		r.Kind, r.Signal, r.Code, r.Handled = Deliver, at(t["sig"]).int(), at(t["code"]).int(), at(t["sa_handler"]).u64() != 0
	default:
		r.Kind = Exit // a kprobe's id is not known in advance
	}
	abi := f.u64()
	var registers, stack []byte
	if abi != 0 {
		registers = f.take(uint64(8 * len(dwarfNumbers)))
	}
	if r.Kind == Exit && len(f.data) == 0 && !f.short {
		r.Kind = Prctl // the only call that is sampled without its stack
	} else if room := f.u64(); room != 0 {
		stack = f.take(room)
		stack = stack[:min(f.u64(), uint64(len(stack)))]
	}
	if abi == abi64 {
		r.Registers, r.Stack = registers, stack
	}
}

// fields reads a record from the front. Past the end it gives zeros.
type fields struct {
	data  []byte
	short bool
}

func (f *fields) take(n uint64) []byte {
	if n > uint64(len(f.data)) {
		f.data, f.short = nil, true
		return nil
	}
	taken := f.data[:n]
	f.data = f.data[n:]
	return taken
}

func (f *fields) number(size uint64) uint64 {
	var word [8]byte
	copy(word[:], f.take(size))
	return binary.LittleEndian.Uint64(word[:])
}

func (f *fields) u16() uint16 { return uint16(f.number(2)) }
func (f *fields) u32() uint32 { return uint32(f.number(4)) }
func (f *fields) u64() uint64 { return f.number(8) }
func (f *fields) int() int    { return int(int32(f.number(4))) }
