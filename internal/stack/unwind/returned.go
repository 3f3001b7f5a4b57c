package unwind

import (
	"bytes"
	"debug/elf"
	"encoding/binary"

	"github.com/jobcrash/jobcrash/internal/stack/procstate"
)

const (
	// signalFrameReach covers a signal frame with the largest vector registers.
	signalFrameReach = 128 << 10
	maxDataSearch    = 1 << 20
	maxStacksSearch  = 64
	pageSize         = 4096
)

// returnedFault recovers a fault whose handler has already returned.
//
// Open MPI, UCX and gfortran raise the signal again while it is blocked. It
// arrives as the handler returns, so the thread dies at the faulting
// instruction, of a signal with no address. The kernel's frame for the real
// fault is then off the stack but not yet overwritten, and is known by holding
// exactly the thread's registers.
func (w *walker) returnedFault(t *procstate.Thread) *procstate.Signal {
	signal := w.snapshot.Signal
	if w.source == nil || signal == nil || signal.Code > 0 || !(procstate.Signal{Number: signal.Number, Code: 1}).IsFault() ||
		len(w.snapshot.Threads) == 0 || w.snapshot.Threads[0].TID != t.TID {
		return nil
	}
	sp, _ := t.Registers.Get(w.sp)
	if fault := w.faultBelow(sp, &t.Registers); fault != nil {
		return fault
	}
	for _, top := range w.alternateStacks() {
		if fault := w.faultBelow(top, &t.Registers); fault != nil {
			return fault
		}
	}
	return nil
}

// faultBelow searches down from top for a signal frame that holds registers.
func (w *walker) faultBelow(top uint64, registers *procstate.Registers) *procstate.Signal {
	pc, _ := registers.Get(w.pc)
	sp, _ := registers.Get(w.sp)
	want := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, sp), pc)
	buffer := make([]byte, pageSize+len(want))
	for below := uint64(0); below < signalFrameReach; below += pageSize {
		page := top&^(pageSize-1) - below
		data := procstate.Read(w.source, page, buffer)
		for at := 0; ; at++ {
			i := bytes.Index(data[at:], want)
			if at += i; i < 0 {
				break
			}
			if saved, fault, ok := w.readSignalFrame(w, page+uint64(at)-w.savedSP); ok && saved == *registers {
				return fault
			}
		}
	}
	return nil
}

// alternateStacks guesses the tops of the stacks on which handlers run. No
// snapshot records them, but a library that sets one up, as UCX does, keeps
// the stack_t among its variables: an address, no flags and a size.
func (w *walker) alternateStacks() []uint64 {
	const smallest, largest = 2 << 10, 64 << 20
	var tops []uint64
	for _, loaded := range w.space.Modules() {
		if !loaded.Mentions("sigaltstack") {
			continue
		}
		for _, p := range loaded.Programs() {
			if p.Type != elf.PT_LOAD || p.Flags&elf.PF_W == 0 {
				continue
			}
			data := procstate.Read(w.source, (loaded.Bias+p.Vaddr)&^7, make([]byte, min(p.Memsz, maxDataSearch)))
			for le := binary.LittleEndian; len(data) >= 24 && len(tops) < maxStacksSearch; data = data[8:] {
				base, flags, size := le.Uint64(data), le.Uint32(data[8:]), le.Uint64(data[16:])
				if base < pageSize || flags != 0 || size < smallest || size > largest {
					continue
				}
				if _, ok := w.word(base + size - 8); ok {
					tops = append(tops, base+size)
				}
			}
		}
	}
	return tops
}
