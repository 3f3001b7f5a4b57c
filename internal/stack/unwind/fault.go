package unwind

import (
	"github.com/jobcrash/jobcrash/internal/base/signals"
	"github.com/jobcrash/jobcrash/internal/stack/procstate"
)

// Values of si_code, each for its own signal.
const (
	codeUnmapped       = 1  // SEGV_MAPERR
	codeForbidden      = 2  // SEGV_ACCERR
	codeMisaligned     = 1  // BUS_ADRALN
	codeNoSuchAddress  = 2  // BUS_ADRERR
	codeIllegalOpcode  = 1  // ILL_ILLOPC
	codeIllegalOperand = 2  // ILL_ILLOPN
	codeIntegerDivide  = 1  // FPE_INTDIV
	codeFloatUnknown   = 14 // FPE_FLTUNK
)

func faultAt(number, code int, address uint64) procstate.Signal {
	return procstate.Signal{Number: number, Code: code, Address: address, HasAddress: true}
}

// accessFault describes a page fault without its siginfo. The CPU does not
// tell SIGBUS from SIGSEGV, but a handler raises again the signal that it got.
func (w *walker) accessFault(address uint64, mapped bool) procstate.Signal {
	switch {
	case w.delivered(signals.BUS):
		return faultAt(signals.BUS, codeNoSuchAddress, address)
	case mapped:
		return faultAt(signals.SEGV, codeForbidden, address)
	}
	return faultAt(signals.SEGV, codeUnmapped, address)
}
