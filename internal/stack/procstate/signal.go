package procstate

import (
	"encoding/binary"

	"github.com/jobcrash/jobcrash/internal/base/signals"
)

// CodeKernel is the si_code of a fault whose address the CPU does not give.
const CodeKernel = 0x80

// SiginfoSize is how much of a siginfo ParseSiginfo needs.
const SiginfoSize = 24

// IsFault reports whether an instruction of the thread itself caused the signal.
func (s Signal) IsFault() bool {
	switch s.Number {
	case signals.ILL, signals.TRAP, signals.BUS, signals.FPE, signals.SEGV:
		return s.Code > 0 && s.Code <= CodeKernel
	}
	return false
}

// ParseSiginfo decodes the kernel's siginfo, and reports whether data could be one.
func ParseSiginfo(data []byte) (Signal, bool) {
	if len(data) < SiginfoSize {
		return Signal{}, false
	}
	s := Signal{
		Number: int(int32(binary.LittleEndian.Uint32(data))),
		Code:   int(int32(binary.LittleEndian.Uint32(data[8:]))),
	}
	if s.IsFault() && s.Code != CodeKernel {
		s.Address, s.HasAddress = binary.LittleEndian.Uint64(data[16:]), true
	}
	return s, s.Number >= 1 && s.Number <= 64 && s.Code >= -64 && s.Code <= CodeKernel
}
