package mpicall

import (
	"debug/elf"
	"encoding/binary"
	"slices"

	"github.com/jobcrash/jobcrash/internal/stack/mpicall/dataflow"
	"github.com/jobcrash/jobcrash/internal/stack/procstate"
	"github.com/jobcrash/jobcrash/internal/stack/unwind"
)

// read is a dataflow.Memory. It takes constants from the files, since cores and samples leave them out.
func (t *thread) read(address uint64, size int) dataflow.Number {
	for _, loaded := range t.space.Modules() {
		offset := address - loaded.Bias
		if !slices.ContainsFunc(loaded.Programs(), func(p elf.ProgHeader) bool { return p.Type == elf.PT_LOAD && offset-p.Vaddr < p.Filesz }) {
			continue
		}
		m := t.module(loaded.Module)
		if m.readOnly(offset) {
			return number(m.ReadData(offset, size), size)
		}
		if name := m.imported(offset); name != "" && size == 8 {
			if n := number(procstate.Read(t.snapshot.Memory, address, make([]byte, size)), size); n != (dataflow.Number{}) {
				return n
			}
			return t.addressOf(name)
		}
	}
	n := number(procstate.Read(t.snapshot.Memory, address, make([]byte, size)), size)
	n.Reread = true
	return n
}

// undisturbed reports whether no code of the caller's modules can have run since the call whose frame is top:
// no signal's handler is running, and no other thread is in those modules.
func (t *thread) undisturbed(top int) bool {
	if slices.ContainsFunc(t.frames[:top], func(f unwind.Frame) bool { return f.Trampoline }) {
		return false
	}
	isCallers := func(f unwind.Frame) bool {
		return f.Module != nil && !t.module(f.Module).isSystem() &&
			slices.ContainsFunc(t.frames[top:], func(g unwind.Frame) bool { return g.Module == f.Module })
	}
	return len(t.snapshot.Threads) <= maxThreads && !slices.ContainsFunc(t.snapshot.Threads, func(other procstate.Thread) bool {
		return other.TID != t.TID && slices.ContainsFunc(unwind.Thread(t.space, t.snapshot, other).Frames, isCallers)
	})
}

// maxThreads bounds the threads that are unwound for that.
const maxThreads = 512

func number(data []byte, size int) dataflow.Number {
	if len(data) != size {
		return dataflow.Number{}
	}
	var padded [8]byte
	copy(padded[:], data)
	return dataflow.NewNumber(binary.LittleEndian.Uint64(padded[:]), size)
}

// addressOf finds a variable of the MPI library, such as ompi_mpi_comm_world, as the dynamic linker did.
// A program that names it has a copy, which takes the place of the library's own.
func (t *thread) addressOf(name string) (n dataflow.Number) {
	var inProgram dataflow.Number
	for _, loaded := range t.space.Modules() {
		m := t.module(loaded.Module)
		if !m.runtime && !m.isProgram() {
			continue
		}
		if address, ok := m.exports(name); ok && m.runtime {
			n = n.Merge(dataflow.NewNumber(address+loaded.Bias, 8))
		} else if ok {
			inProgram = inProgram.Merge(dataflow.NewNumber(address+loaded.Bias, 8))
		}
	}
	if _, ok := n.Get(8); ok && inProgram != (dataflow.Number{}) {
		return inProgram
	}
	if n.Disputed {
		return dataflow.Number{}
	}
	return n
}
