package joblog

import (
	"strings"

	"github.com/jobcrash/jobcrash/internal/analysis/joblog/pattern"
	"github.com/jobcrash/jobcrash/internal/base/signals"
)

// A field is a hole that a format's template may have, written as {name}.
type field struct {
	name  string
	class pattern.Class
	set   func(r *report, text string)
}

var fields = []field{
	// These keep nothing: blanks, a number, a name, a word, and any text.
	{"_", pattern.Blanks, nil},
	{"#", pattern.Number, nil},
	{"id", pattern.Name, nil},
	{"word", pattern.Word, nil},
	{"*", pattern.Text, nil},

	// Who it is about. {rank} is in MPI_COMM_WORLD, and {local} in another communicator.
	{"rank", pattern.Number, func(r *report, s string) { r.Rank = rank(s) }},
	{"local", pattern.Number, setLocalRank},
	{"tasks", pattern.Word, setTasks},
	{"pid", pattern.Number, func(r *report, s string) { r.PID = positive(number(s)) }},
	{"host", pattern.Name, func(r *report, s string) { r.Host = s }},
	{"hosts", pattern.Word, func(r *report, s string) { r.Host = s }},
	{"step", pattern.Word, func(r *report, s string) { r.Job, r.Step, _ = strings.Cut(strings.TrimRight(s, "."), ".") }},
	{"time", pattern.Word, func(r *report, s string) { r.clock = s }},

	// What happened. {call} is an MPI call, and {name} or {type} an exception or a library.
	{"signal", pattern.Number, func(r *report, s string) { r.Signal = signalNumber(number(s)) }},
	{"SIG", pattern.Name, func(r *report, s string) { r.Signal = signalNames[s] }},
	{"strsignal", pattern.Text, func(r *report, s string) { r.Signal = describedSignal(s) }},
	{"code", pattern.Number, func(r *report, s string) { r.Code = number(s) }},
	{"address", pattern.Word, func(r *report, s string) { r.Address = s }},
	{"call", pattern.Name, func(r *report, s string) { r.Function = s }},
	{"name", pattern.Text, func(r *report, s string) { r.Name = s }},
	{"type", pattern.Name, func(r *report, s string) { r.Name = s }},
	{"text", pattern.Text, func(r *report, s string) { r.Message = s }},

	// Where. {symbol} and {file} are one word, and {fn} and {path} may have spaces.
	{"fn", pattern.Text, func(r *report, s string) { r.frame().Function = s }},
	{"symbol", pattern.Word, func(r *report, s string) { r.frame().Function = s }},
	{"file", pattern.Word, func(r *report, s string) { r.frame().File = s }},
	{"path", pattern.Text, func(r *report, s string) { r.frame().File = s }},
	{"line", pattern.Number, func(r *report, s string) { r.frame().Line = number(s) }},
}

func (r *report) capture(m *pattern.Match) {
	for _, c := range m.Captures {
		if set := fields[c.Field].set; set != nil {
			set(r, c.Text)
		}
	}
}

// frame returns the frame that is being read.
func (r *report) frame() *Frame {
	if len(r.Frames) == 0 {
		r.Frames = append(r.Frames, Frame{})
	}
	return &r.Frames[len(r.Frames)-1]
}

// maxRank is beyond any real job: a larger number is garbage.
const maxRank = 1 << 24

// number reads a decimal number, and gives -1 for anything else.
func number(s string) int {
	digits, negative := strings.CutPrefix(s, "-")
	if digits == "" || len(digits) > 18 {
		return -1
	}
	n := 0
	for _, c := range []byte(digits) {
		if !isDigit(c) {
			return -1
		}
		n = n*10 + int(c-'0')
	}
	if negative {
		return -n
	}
	return n
}

func isDigit(c byte) bool { return c-'0' < 10 }

func rank(s string) int {
	if n := number(s); n >= 0 && n < maxRank {
		return n
	}
	return -1
}

// positive turns the PID 0 that Open MPI prints into unknown.
func positive(n int) int {
	if n > 0 {
		return n
	}
	return -1
}

// setLocalRank takes a rank in the communicator that the message names. Its
// format's fix decides whether that is the world's.
func setLocalRank(r *report, s string) { r.local = rank(s) }

func setTasks(r *report, s string) {
	if r.Task = rank(s); r.Task < 0 {
		r.Tasks = s
	}
}

const maxSignal = 64

func signalNumber(n int) int {
	if n < 0 || n > maxSignal {
		return 0
	}
	return n
}

var signalNames = func() map[string]int {
	names := map[string]int{}
	for n := 1; n <= signals.SYS; n++ {
		names[signals.Name(n)] = n
	}
	return names
}()

// descriptions are those of strsignal, and Python's where they differ.
var descriptions = []struct {
	text   string
	signal int
}{
	{"Segmentation fault", signals.SEGV}, {"Terminated", signals.TERM}, {"Killed", signals.KILL},
	{"Aborted", signals.ABRT}, {"Bus error", signals.BUS}, {"Illegal instruction", signals.ILL},
	{"Floating point exception", signals.FPE}, {"Floating-point exception", signals.FPE},
	{"Trace/breakpoint trap", signals.TRAP}, {"Bad system call", signals.SYS},
	{"CPU time limit exceeded", signals.XCPU}, {"File size limit exceeded", signals.XFSZ},
	{"Hangup", signals.HUP}, {"Interrupt", signals.INT}, {"Quit", signals.QUIT}, {"Broken pipe", signals.PIPE},
	{"User defined signal 1", 10}, {"User defined signal 2", 12}, {"Alarm clock", 14},
}

// describedSignal returns the signal whose description starts text, or 0.
func describedSignal(text string) int {
	for _, d := range descriptions {
		if strings.HasPrefix(text, d.text) {
			return d.signal
		}
	}
	return 0
}

// needSignal drops a line that only looks like the report of a signal.
func needSignal(r *report) {
	if r.Signal == 0 {
		r.Kind = ""
	}
}
