// Package perf watches a cgroup through the kernel's perf events: forks, execs
// and mappings, and a thread's registers and stack as it takes a signal or exits.
// It delivers the records of all CPUs in order of time, and draws no conclusions.
package perf

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/jobcrash/jobcrash/internal/stack/symbols/cursor"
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
	Copy         // Stack is what pythonprobe has copied of a thread
)

// Record is one event. Its slices point into the bytes it was parsed from.
type Record struct {
	Kind     Kind
	Time     int64 // CLOCK_MONOTONIC
	PID, TID int   // in the reader's pid namespace
	Parent   int

	Start, End, Offset, Inode uint64
	Device, Generation        uint64 // the major number is in the upper half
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
	header := cursor.New(data)
	kind, misc, size := header.U32(), header.U16(), int(header.U16())
	if header.Short() || size < headerSize+trailerSize || size > len(data) {
		return r, nil, errMalformed
	}
	body := cursor.New(data[headerSize:size])
	if kind == typeSample {
		l.sample(&r, body)
	} else {
		r.Time = int64(binary.LittleEndian.Uint64(data[size-8:]))
		body = cursor.New(data[headerSize : size-trailerSize])
		r.sideband(kind, misc, body)
	}
	if body.Short() {
		return Record{}, data[size:], errMalformed
	}
	return r, data[size:], nil
}

func (r *Record) sideband(kind uint32, misc uint16, f *cursor.Cursor) {
	switch kind {
	case typeLost:
		f.U64()
		r.Kind, r.Count = Lost, f.U64()
	case typeComm:
		if misc&miscCommExec != 0 {
			r.Kind, r.PID, r.TID = Exec, readInt(f), readInt(f)
		}
	case typeFork:
		r.Kind, r.PID, r.Parent, r.TID = Fork, readInt(f), readInt(f), readInt(f)
	case typeExit:
		r.Kind, r.PID, r.Parent, r.TID = Gone, readInt(f), readInt(f), readInt(f)
	case typeMmap2:
		r.Kind, r.PID, r.TID, r.Start = Map, readInt(f), readInt(f), f.U64()
		r.End, r.Offset = r.Start+f.U64(), f.U64()
		// A flag that says "build id" here was meant for another program's event.
		r.Device, r.Inode, r.Generation = uint64(f.U32())<<32|uint64(f.U32()), f.U64(), f.U64()
		f.Skip(8) // protection and flags
		r.Path, _, _ = bytes.Cut(f.Bytes(f.Left()), []byte{0})
	}
}

func (l *Layout) sample(r *Record, f *cursor.Cursor) {
	r.PID, r.TID, r.Time = readInt(f), readInt(f), int64(f.U64())
	raw := f.Bytes(uint64(f.U32()))
	at := func(offset int) *cursor.Cursor { return cursor.New(raw[min(offset, len(raw)):]) }
	r.GlobalTID = readInt(at(4))
	switch at(0).U16() {
	case 0xffff: // pythonprobe.Marker, which is no tracepoint's id
		r.Kind, r.Stack = Copy, raw
		return
	case l.exec.id:
		return
	case l.send.id:
		t := l.send.fields
		r.Kind, r.Signal, r.Code, r.Target = Send, readInt(at(t["sig"])), readInt(at(t["code"])), readInt(at(t["pid"]))
		return
	case l.deliver.id:
		t := l.deliver.fields
		r.Kind, r.Signal, r.Code, r.Handled = Deliver, readInt(at(t["sig"])), readInt(at(t["code"])), at(t["sa_handler"]).U64() != 0
	default:
		r.Kind = Exit // or Prctl, which readThread tells by its lack of a stack
	}
	r.readThread(f)
}

// readThread reads the registers and the stack, with which a sample ends.
func (r *Record) readThread(f *cursor.Cursor) {
	abi := f.U64()
	var registers, stack []byte
	if abi != 0 {
		registers = f.Bytes(uint64(8 * len(dwarfNumbers)))
	}
	if r.Kind == Exit && f.Left() == 0 && !f.Short() {
		r.Kind = Prctl // the only call that is sampled without its stack
	} else if room := f.U64(); room != 0 {
		stack = f.Bytes(room)
		stack = stack[:min(f.U64(), uint64(len(stack)))]
	}
	if abi == abi64 {
		r.Registers, r.Stack = registers, stack
	}
}

func readInt(c *cursor.Cursor) int { return int(int32(c.U32())) }
