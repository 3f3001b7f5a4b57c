// Package signals names Linux's signals, whatever system reads the archive. The
// numbers are the same on x86-64 and arm64.
package signals

import "strconv"

// The signals that jobcrash reasons about.
const (
	HUP  = 1
	INT  = 2
	QUIT = 3
	ILL  = 4
	TRAP = 5
	ABRT = 6
	BUS  = 7
	FPE  = 8
	KILL = 9
	SEGV = 11
	PIPE = 13
	TERM = 15
	XCPU = 24
	XFSZ = 25
	SYS  = 31
)

var names = [...]string{
	1: "HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2", "PIPE", "ALRM",
	"TERM", "STKFLT", "CHLD", "CONT", "STOP", "TSTP", "TTIN", "TTOU", "URG", "XCPU", "XFSZ", "VTALRM", "PROF",
	"WINCH", "IO", "PWR", "SYS",
}

// Name returns "SIGSEGV" for 11.
func Name(number int) string {
	if number < 1 || number >= len(names) {
		return "signal " + strconv.Itoa(number)
	}
	return "SIG" + names[number]
}

// IsFault reports whether a process causes the signal itself, as opposed to being told to end.
func IsFault(number int) bool {
	switch number {
	case ILL, TRAP, ABRT, BUS, FPE, SEGV, XCPU, XFSZ, SYS:
		return true
	}
	return false
}

// TellsToEnd reports whether the signal is how a user or a launcher ends a process.
func TellsToEnd(number int) bool {
	return number == TERM || number == INT || number == HUP || number == KILL || number == QUIT
}

// arithmetic names the values of si_code with which the kernel raises SIGFPE.
var arithmetic = map[int]string{
	1: "integer division by zero", 2: "integer overflow", 3: "floating-point division by zero", 4: "floating-point overflow",
	5: "floating-point underflow", 6: "inexact floating-point result", 7: "invalid floating-point operation",
}

// limits are the signals whose names tell few users that a resource limit was passed.
var limits = map[int]string{XCPU: "over the limit on CPU time, ulimit -t", XFSZ: "over the limit on a file's size, ulimit -f"}

// Reason says which limit or, by its si_code, which trap raised a signal, or returns "".
func Reason(number, code int) string {
	if number != FPE {
		return limits[number]
	}
	return arithmetic[code]
}
