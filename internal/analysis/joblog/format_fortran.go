package joblog

import (
	"strings"

	"github.com/jobcrash/jobcrash/internal/base/signals"
)

func init() { register(fortranFormats) }

var fortranFormats = []format{
	// gdb has a comma where gfortran has the colon.
	{source: "gfortran", kind: Signal, match: "Program received signal {SIG}: {text}", more: gfortranFrames, gap: 2, fix: taskSignal},
	{source: "gfortran", kind: Signal, match: "Program received signal {signal} (SIG", more: gfortranFrames, gap: 2, fix: taskSignal},

	// The location also precedes warnings, so it is an event only with its error.
	{source: "gfortran", kind: "", match: "At line {line} of file {file}", gap: 1, more: []sequel{
		{match: "Fortran runtime error: {text}", last: true, fix: func(r *report) { r.Kind, r.Code = RuntimeError, 2 }},
	}},
	{source: "gfortran", kind: RuntimeError, match: "Fortran runtime error: {text}", fix: func(r *report) { r.Code = 2 }},
	{source: "gfortran", kind: RuntimeError, match: "{Error allocating|Allocation would exceed memory limit}{*}", fix: allocationError},
	{source: "gfortran", kind: RuntimeError, match: "^ERROR STOP{*}", fix: stopCode(1)},
	{source: "gfortran", kind: RuntimeError, match: "^STOP {*}", fix: stopCode(0)},

	// The number is Intel's own, not a signal.
	{source: "ifort", kind: RuntimeError, match: "forrtl: {severe|error} ({code}): {text}", gap: 2, fix: intelError,
		more: []sequel{
			{match: "^{word} {_}0000{id}{_}{symbol} {_}{line}{_}{file}$", frame: true},
			{match: "^{word} {_}0000{id} "},
		}},
}

var gfortranFrames = []sequel{
	{match: "^#{#}{_}0x{id} in {fn}", frame: true},
	{match: "^at {path}:{line}$"},
}

func allocationError(r *report) {
	if !strings.Contains(r.Text, "around line") && !strings.HasPrefix(r.Message, "Allocation") {
		r.Kind = ""
	}
	r.Code = 1
}

// stopCode reads the status of a STOP statement, which has one only if its text is
// a number. Programs also end normally with STOP.
func stopCode(otherwise int) func(*report) {
	return func(r *report) {
		r.Code = otherwise
		if n := number(r.Message[strings.LastIndexByte(r.Message, ' ')+1:]); n >= 0 && strings.Count(r.Message, " ") == otherwise+1 {
			r.Code = n
		}
		if r.Code == 0 {
			r.traits |= doubtful
		}
	}
}

// intelSignals are the errors that Intel Fortran's handlers report.
var intelSignals = map[int]int{
	65: signals.FPE, 71: signals.FPE, 72: signals.FPE, 73: signals.FPE, 74: signals.FPE, 75: signals.FPE,
	69: signals.INT, 76: signals.ABRT, 78: signals.TERM, 79: signals.QUIT,
	154: signals.SEGV, 168: signals.ILL, 170: signals.SEGV, 174: signals.SEGV, 180: signals.BUS,
}

func intelError(r *report) {
	if r.Signal = intelSignals[r.Code]; r.Signal != 0 {
		r.Kind, r.Victim = Signal, isCleanupSignal(r.Signal)
	}
}
