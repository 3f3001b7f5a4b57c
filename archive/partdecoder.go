package archive

import (
	"bytes"
	"math"
	"strings"

	"github.com/ugorji/go/codec"
)

// partDecoder decodes the lists of a part that grow with its ranks. It uses no reflection, and decodes
// over the values of the part before, so that like parts take next to no new memory. It accepts only
// CBOR as encode writes it, with no unknown field, and leaves rare fields to the library.
type partDecoder struct {
	data   []byte
	at     int // in data
	failed bool

	processes    []Process
	tasks        [][]Task // by step
	environments [][]string
	rest         []byte // the record, with null in place of those three

	library *codec.Decoder
	field   []byte
	chunk   strings.Builder
	// Neighbouring ranks often have the same variables, and the same call.
	lastSet      []string
	lastCall     *Call
	lastCallText []byte
}

// The heads and kinds of CBOR that record.go has no use for.
const (
	majorUnsigned, majorNegative = 0, 1

	mapOfOne, timeTag, falseCode, trueCode, nullCode = 0xa1, 0xc0, 0xf4, 0xf5, 0xf6
)

// part reports whether it could read the record.
func (d *partDecoder) part(record []byte) bool {
	d.data, d.at, d.failed = record, 0, false
	d.processes, d.tasks, d.environments, d.rest = d.processes[:0], d.tasks[:0], d.environments[:0], d.rest[:0]
	copied := 0
	take := func(isFirst bool, decode func()) {
		d.require(isFirst)
		d.rest = append(append(d.rest, record[copied:d.at]...), nullCode)
		decode()
		copied = d.at
	}
	step := func(tasks *[]Task) {
		*tasks = (*tasks)[:0]
		for range d.length(majorMap) {
			if string(d.bytes()) == "tasks" {
				take(len(*tasks) == 0, func() { *tasks = list(d, *tasks, d.task) })
			} else {
				d.skip(0)
			}
		}
	}
	for range d.length(majorMap) {
		switch string(d.bytes()) {
		case "processes":
			take(len(d.processes) == 0, func() { d.processes = list(d, d.processes, d.process) })
		case "environments":
			take(len(d.environments) == 0, func() { d.environments = list(d, d.environments, func(e *[]string) { *e = d.texts(*e) }) })
		case "steps":
			d.require(len(d.tasks) == 0)
			d.tasks = list(d, d.tasks, step)
		default:
			d.skip(0)
		}
	}
	d.rest = append(d.rest, record[copied:]...)
	return !d.failed
}

func (d *partDecoder) task(t *Task) {
	old := *t
	*t = Task{}
	for range d.length(majorMap) {
		switch field := d.at; string(d.bytes()) {
		case "id":
			t.ID = d.int()
		case "pid":
			t.PID = d.int()
		case "dir":
			t.Dir = d.text(old.Dir)
		case "stdout":
			t.Stdout = d.text(old.Stdout)
		case "stderr":
			t.Stderr = d.text(old.Stderr)
		case "exit":
			d.require(t.Exit == nil)
			t.Exit = d.exit(old.Exit)
		default:
			d.other(field, t)
		}
	}
}

func (d *partDecoder) process(p *Process) {
	old := *p
	*p = Process{}
	for range d.length(majorMap) {
		switch field := d.at; string(d.bytes()) {
		case "pid":
			p.PID = d.int()
		case "parent":
			p.Parent = d.int()
		case "start":
			p.Start = d.time()
		case "step":
			p.Step = d.text(old.Step)
		case "executable":
			p.Executable = d.text(old.Executable)
		case "args":
			p.Args = d.texts(old.Args)
		case "env":
			d.require(p.Env == nil)
			p.Env = d.env(old.Env)
		case "rank":
			d.require(p.Rank == nil)
			p.Rank = d.rank(old.Rank)
		case "modules":
			p.Modules = d.int()
		case "snapshots":
			d.require(p.Snapshots == nil)
			p.Snapshots = list(d, old.Snapshots, d.snapshot)
		case "exit":
			d.require(p.Exit == nil)
			p.Exit = d.exit(old.Exit)
		case "dir":
			p.Dir = d.text(old.Dir)
		case "cpus":
			p.CPUs = d.text(old.CPUs)
		case "peak_memory":
			p.PeakMemory = d.argument(majorUnsigned)
		default:
			d.other(field, p)
		}
	}
}

func (d *partDecoder) env(e *Env) *Env {
	e, old := reuse(e)
	for range d.length(majorMap) {
		switch field := d.at; string(d.bytes()) {
		case "base":
			e.Base = d.int()
		case "set":
			e.Set = d.textsLike(old.Set, d.lastSet)
			d.lastSet = e.Set
		case "unset":
			e.Unset = d.texts(old.Unset)
		default:
			d.other(field, e)
		}
	}
	return e
}

func (d *partDecoder) rank(r *Rank) *Rank {
	r, old := reuse(r)
	for range d.length(majorMap) {
		switch field := d.at; string(d.bytes()) {
		case "number":
			r.Number = d.int()
		case "size":
			r.Size = d.int()
		case "variable":
			r.Variable = d.text(old.Variable)
		default:
			d.other(field, r)
		}
	}
	return r
}

func (d *partDecoder) exit(e *Exit) *Exit {
	e, _ = reuse(e)
	for range d.length(majorMap) {
		switch field := d.at; string(d.bytes()) {
		case "time":
			e.Time = d.time()
		case "status":
			e.Status = Status(d.atMost(math.MaxUint32, majorUnsigned))
		case "killer":
			e.Killer = d.int()
		default:
			d.other(field, e)
		}
	}
	return e
}

func (d *partDecoder) snapshot(s *Snapshot) {
	old := *s
	*s = Snapshot{}
	for range d.length(majorMap) {
		switch field := d.at; string(d.bytes()) {
		case "source":
			s.Source = d.text(old.Source)
		case "time":
			s.Time = d.time()
		case "signal":
			d.require(s.Signal == nil)
			s.Signal = d.signal(old.Signal)
		case "handled":
			s.Handled = d.bool()
		case "live":
			s.Live = d.bool()
		case "still_since":
			s.StillSince = d.time()
		case "threads":
			d.require(s.Threads == nil)
			s.Threads = list(d, old.Threads, d.thread)
		case "core":
			s.Core = Item(d.bytes())
		case "slim":
			s.Slim = d.bool()
		case "image":
			s.Image = d.int()
		default:
			d.other(field, s)
		}
	}
}

func (d *partDecoder) signal(s *Signal) *Signal {
	s, _ = reuse(s)
	for range d.length(majorMap) {
		switch field := d.at; string(d.bytes()) {
		case "number":
			s.Number = d.int()
		case "code":
			s.Code = d.int()
		default:
			d.other(field, s)
		}
	}
	return s
}

func (d *partDecoder) thread(t *Thread) {
	*t = Thread{}
	for range d.length(majorMap) {
		switch field := d.at; string(d.bytes()) {
		case "id":
			t.ID = d.int()
		case "stack":
			t.Stack = d.int()
		case "call":
			if d.require(t.Call == nil); d.failed {
				return
			} else if d.lastCall != nil && bytes.HasPrefix(d.data[field:], d.lastCallText) {
				t.Call, d.at = d.lastCall, field+len(d.lastCallText)
			} else if d.other(field, t) {
				d.lastCall, d.lastCallText = t.Call, append(d.lastCallText[:0], d.field[1:]...)
			}
		default:
			d.other(field, t)
		}
	}
}
