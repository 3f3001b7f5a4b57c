package procstate

import "encoding/binary"

// Linux's numbers for the signals that report a fault, whatever system reads them.
const (
	SIGILL  = 4
	SIGTRAP = 5
	SIGBUS  = 7
	SIGFPE  = 8
	SIGSEGV = 11
)

// CodeKernel is the si_code of a fault whose address the CPU does not give.
const CodeKernel = 0x80

// SiginfoSize is how much of a siginfo ParseSiginfo needs.
const SiginfoSize = 24

// IsFault reports whether an instruction of the thread itself caused the signal.
func (s Signal) IsFault() bool {
	switch s.Number {
	case SIGILL, SIGTRAP, SIGBUS, SIGFPE, SIGSEGV:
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
