package joblog

import (
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/internal/base/signals"
)

func init() { register(pythonFormats) }

var pythonFormats = []format{
	{source: "python", kind: PythonTraceback, match: "Traceback (most recent call last):{text}", traits: survivable, gap: 8, fix: traceback,
		more: []sequel{
			{match: `^File "{path}", line {line}, in {fn}`, frame: true},
			{match: `^File "{path}", line {line}`, frame: true},
			{match: "^{type}: {text}", fix: exceptionLine},
			{match: "^{type}{:|}$", fix: exceptionLine},
		}},
	// Python prints this before a traceback that it goes on after.
	{source: "python", kind: "", match: "Exception ignored {in|on}", gap: 1, more: []sequel{
		{match: "Traceback (most recent call last):", last: true},
	}},

	{source: "python", kind: PythonTraceback, match: "Fatal Python error: {text}", gap: 3, fix: faultHandler,
		more: []sequel{
			{match: `^File "{path}", line {line} in {fn}`, frame: true},
			// The frames so far were another thread's.
			{match: "^Current thread 0x", fix: func(r *report) { r.Frames, r.Name = r.Frames[:0], "current" }},
			{match: "^Thread 0x", fix: func(r *report) { r.ended = r.Name != "" }},
			{match: "^Extension modules:", last: true},
		}},

	// Each node prints a "root cause" of its own.
	{source: "torchrun", kind: Exit, match: "Root Cause (first observed failure):", traits: secondHand | proxied, gap: 3, fix: torchExit,
		more: []sequel{
			{match: "^time{_}: {time}"},
			{match: "^host{_}: {host}"},
			{match: "^rank{_}: {rank}"},
			{match: "^exitcode{_}: {code}{_}(pid: {pid})", last: true},
		}},
}

var exceptionEndings = []string{"Error", "Exception", "Interrupt", "Exit", "Warning", "Iteration", "Expired", "Found", "Failure", "error", "timeout"}

// exceptionLine ends a traceback at its exception. Indentation does not survive
// mail, so that line is told from source lines and other ranks' by its name.
func exceptionLine(r *report) {
	name := r.Name[strings.LastIndexByte(r.Name, '.')+1:]
	r.ended = name != "" && name != r.Name && name[0]-'A' < 26 && r.Message != "" ||
		r.Name != "error" && slices.ContainsFunc(exceptionEndings, func(end string) bool { return strings.HasSuffix(name, end) })
	// A custom class may have any name, and stands until a better line comes.
	if !r.ended && (name == "" || name[0]-'A' >= 26) {
		r.Name, r.Message = "", ""
	}
}

func traceback(r *report) {
	slices.Reverse(r.Frames)
	r.Lost = lostPeer(r.Message)
	switch r.Name[strings.LastIndexByte(r.Name, '.')+1:] {
	case "ChildFailedError", "SignalException":
		r.Kind, r.Victim = Cleanup, true
		r.traits |= proxied
	case "KeyboardInterrupt":
		r.Victim = true
	}
	if r.Name != "" && r.Message != "" {
		r.Message = r.Name + ": " + r.Message
	} else {
		r.Message = r.Name
	}
}

func faultHandler(r *report) { r.Signal, r.Name = describedSignal(r.Message), "" }

func torchExit(r *report) {
	if r.Code < 0 {
		r.Kind, r.Signal, r.Code = Signal, signalNumber(-r.Code), 0
		r.Victim = r.Signal != signals.KILL && isCleanupSignal(r.Signal)
	}
}
