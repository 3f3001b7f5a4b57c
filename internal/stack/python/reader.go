package python

import (
	"cmp"
	"encoding/binary"

	"github.com/jobcrash/jobcrash/internal/stack/procstate"
)

// The memory may hold anything, and a live process waits while it is read.
const (
	maxFrames = 2048     // of a thread; twice Python's own limit on recursion
	maxReads  = 1 << 14  // of a process
	maxBytes  = 16 << 20 // read or decoded
)

// reader follows the pointers of one process.
type reader struct {
	interpreter
	memory       procstate.Memory
	reads, bytes uint64
	err          error // the first
	visited      map[uint64]bool
	codes        map[uint64]*code
	strings      map[uint64]string
}

func newReader(memory procstate.Memory, in interpreter) *reader {
	r := &reader{interpreter: in}
	r.turnTo(memory)
	return r
}

// turnTo forgets all that was read from other memory, since an address may have been used again.
func (r *reader) turnTo(memory procstate.Memory) {
	r.memory, r.reads = memory, 0
	r.visited, r.codes, r.strings = map[uint64]bool{}, map[uint64]*code{}, map[uint64]string{}
}

// record is the start of a structure, or nil if it could not be read.
type record []byte

func (b record) pointer(at uint64) uint64 { return binary.LittleEndian.Uint64(b[at:]) }
func (b record) int(at uint64) int        { return int(int32(binary.LittleEndian.Uint32(b[at:]))) }

func (r *reader) fail(err error) { r.err = cmp.Or(r.err, err) }

// spend reports whether the process may cost that many bytes more.
func (r *reader) spend(size uint64) bool {
	if r.reads >= maxReads || size > maxBytes-r.bytes {
		r.fail(ErrTooMany)
		return false
	}
	r.bytes += size
	return true
}

func (r *reader) readSome(address, size uint64) []byte {
	if !r.spend(size) {
		return nil
	}
	r.reads++
	return procstate.Read(r.memory, address, make([]byte, size))
}

func (r *reader) read(address, size uint64) record {
	b := r.readSome(address, size)
	if uint64(len(b)) < size {
		r.fail(ErrNoMemory)
		return nil
	}
	return b
}

// pointerAt returns 0 for a pointer that cannot be read.
func (r *reader) pointerAt(address uint64) uint64 {
	if b := r.read(address, 8); b != nil {
		return b.pointer(0)
	}
	return 0
}

// visit reports whether a list goes on at address. Nothing is on two lists, or twice on one.
func (r *reader) visit(address uint64) bool {
	if address == 0 {
		return false
	}
	if r.visited[address] {
		r.fail(ErrDamaged)
		return false
	}
	r.visited[address] = true
	return true
}

// readPublished replaces the offsets that a build gives itself, and reports whether it could.
func (r *reader) readPublished() bool {
	if r.published {
		for _, offset := range []*uint64{&r.runtimeInterpreters, &r.interpreterNext, &r.interpreterThreads} {
			*offset = r.pointerAt(r.runtime + *offset)
		}
	}
	return r.err == nil
}

// copied reads the threads that have brought their own memory.
func (r *reader) copied(threads []procstate.Thread) *Stacks {
	s := &Stacks{unmatched: ErrNoMemory}
	for _, t := range threads {
		if t.Python == nil {
			continue
		}
		r.turnTo(t.Python.Memory)
		if runs := r.runs(r.pointerAt(t.Python.State + r.threadFrame)); len(runs) > 0 {
			s.threads = append(s.threads, thread{t.TID, runs})
		}
	}
	s.Missing = r.err
	return s
}

// listed goes through the lists of threads, which hold those without the GIL too.
func (r *reader) listed(arch procstate.Arch) *Stacks {
	if !r.readPublished() {
		return &Stacks{Missing: r.err}
	}
	var states []record
	for in := r.pointerAt(r.runtime + r.runtimeInterpreters); r.visit(in); in = r.pointerAt(in + r.interpreterNext) {
		for at := r.pointerAt(in + r.interpreterThreads); r.visit(at); {
			state := r.read(at, r.threadSize())
			if state == nil || state.pointer(r.threadInterpreter) != in {
				r.fail(ErrDamaged)
				break
			}
			states, at = append(states, state), state.pointer(r.threadNext)
		}
	}
	// The main thread is last on its list, and must not be the one that the limits cut.
	s := &Stacks{unmatched: ErrNoThread}
	for i := len(states) - 1; i >= 0; i-- {
		if runs := r.runs(states[i].pointer(r.threadFrame)); len(runs) > 0 {
			s.threads = append(s.threads, thread{r.id(states[i], arch), runs})
		}
	}
	s.Missing = r.err
	return s
}

// glibcID is where glibc keeps the kernel's number of a thread, from the address that a pthread_t is.
var glibcID = map[procstate.Arch]uint64{procstate.AMD64: 720, procstate.ARM64: 208}

// id returns the kernel's number of a thread. With another C library, that of 3.9 and 3.10 is no thread's.
func (r *reader) id(state record, arch procstate.Arch) int {
	if r.threadID != 0 {
		return state.int(r.threadID)
	}
	if b := record(r.readSome(state.pointer(r.threadHandle)+glibcID[arch], 4)); len(b) == 4 {
		return b.int(0)
	}
	return 0
}

// runs follows a thread's frames outwards. A running generator's is among them.
func (r *reader) runs(at uint64) (runs []run) {
	cframe := at
	if r.viaCFrame && cframe != 0 {
		at = r.pointerAt(cframe + r.cframeCurrent)
	}
	var frames []frame
	end := func(anchor uint64) {
		if len(frames) > 0 {
			runs, frames = append(runs, run{frames, anchor}), nil
		}
	}
	for n := 0; r.visit(at); n++ {
		if n == maxFrames {
			r.fail(ErrTooMany)
			break
		}
		b := r.read(at, r.frameSize())
		if b == nil {
			break
		}
		if r.frameOwner != 0 && b[r.frameOwner] >= OwnedByCStack {
			end(at)
		} else if c := r.code(b.pointer(r.frameCode) &^ CodeTag); c == nil {
			break
		} else if r.indexUnit != 0 {
			line := c.firstLine // of a frame that has not begun
			if index := b.int(r.frameInstruction); index >= 0 {
				line = r.line(c, int64(index)*r.indexUnit)
			}
			frames = append(frames, frame{c.name, c.file, max(0, line)})
			end(0)
		} else if offset := int64(b.pointer(r.frameInstruction) - c.instructions); offset >= c.firstTraceable || b[r.frameOwner] == ownedByGenerator {
			// Any other has not begun, or is a helper of the interpreter's.
			frames = append(frames, frame{c.name, c.file, r.line(c, offset)})
		}
		if r.frameIsEntry != 0 && b[r.frameIsEntry] != 0 {
			end(cframe)
			cframe = r.pointerAt(cframe + r.cframePrevious)
		}
		at = b.pointer(r.framePrevious)
	}
	end(0)
	return runs
}
