package joblog

import (
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/internal/base/signals"
)

func init() { register(languageFormats) }

// R, Julia, Rust, Go, MATLAB and Perl. Most of their errors start with a word that harmless lines
// have too, so the formats match what comes after the error, and look back for it.
var languageFormats = []format{
	{source: "r", kind: RuntimeError, match: "^Execution halted", traits: uncaught, earlier: rError},
	{source: "r", kind: Signal, match: "*** caught segfault ***", signal: signals.SEGV, more: []sequel{{match: "^address {address}, cause", last: true}}},

	{source: "julia", kind: RuntimeError, match: "^ERROR: LoadError: {text}", traits: uncaught | numbered, more: juliaLines, gap: 24, fix: juliaError},
	{source: "julia", kind: "", match: "^Stacktrace:$", traits: uncaught | numbered, earlier: juliaHeading, more: juliaLines, gap: 4, fix: juliaError},
	{source: "julia", kind: Signal, match: "^signal {*}): {Segmentation fault|Bus error|Illegal instruction}$", traits: unlabelled,
		fix: func(r *report) { r.Signal = describedSignal(r.Message[strings.LastIndex(r.Message, ": ")+2:]) }},

	{source: "rust", kind: RuntimeError, match: "thread '{name}' {*}panicked at {file}:{line}:{#}:$", more: nextLine, fix: rustPanic},
	{source: "rust", kind: RuntimeError, match: "thread '{name}' panicked at '{text}', {file}:{line}:{#}$", fix: rustPanic},
	{source: "rust", kind: RuntimeError, match: "^memory allocation of {#} bytes failed", traits: uncaught},
	{source: "rust", kind: RuntimeError, match: "thread '{*} has overflowed its stack", traits: uncaught},

	{source: "go", kind: "", match: "^goroutine {#} {*}[{*}]:$", traits: uncaught, earlier: goPanic, gap: 1, more: []sequel{
		{match: "^{path}.go:{line}", fix: func(r *report) { r.frame().File += ".go" }},
		{match: "^{word}({*})$", frame: true, fix: func(r *report) { r.frame().Function = r.latest[:strings.LastIndexByte(r.latest, '(')] }},
	}},

	{source: "matlab", kind: RuntimeError, match: "Error using {fn}$", traits: uncaught, more: matlabLines, gap: 3, fix: matlabError},
	// The blank keeps "Error in", which many harmless lines have, from being the key.
	{source: "matlab", kind: RuntimeError, match: "^Error{_}in {symbol} (line {line})$", traits: uncaught, earlier: lineBefore, fix: matlabError},
	{source: "matlab", kind: RuntimeError, match: "{Unrecognized function or variable|Undefined function or variable|License checkout failed|Invalid expression. |Parse error at }", traits: uncaught,
		more: matlabLines, gap: 1, fix: matlabError},
	{source: "matlab", kind: Signal, match: "Segmentation violation detected at", signal: signals.SEGV},

	{source: "perl", kind: RuntimeError, match: "^Can't locate {name} in @INC{*}", traits: uncaught, fix: perlError},
	{source: "perl", kind: RuntimeError, match: "{.pl|.pm} line {#}{.|, <}", traits: survivable | fallback, fix: perlError},
}

// rError finds the error before "Execution halted". R folds a long one after its call.
func rError(r *report, earlier []line) {
	lines := fromLast(earlier, "Error in ", "Error:", "Error : ", "Error at ")
	end := slices.IndexFunc(lines, func(l line) bool { return hasPrefix(l.text, "Calls: ", "In addition: ", "Backtrace:", "Traceback:") })
	if end < 0 {
		end = len(lines)
	}
	r.startAt(lines, min(end, 4))
	// "cannot open the connection" leaves the file's name to a warning.
	for _, l := range lines[end:] {
		if at := strings.Index(l.text, "cannot open "); at >= 0 && strings.Contains(r.Message, "cannot open the connection") {
			r.Cause = l.text[at:]
		}
	}
}

var juliaLines = []sequel{
	{match: "^Stacktrace:", fix: func(r *report) { r.ended = len(r.Frames) > 0 }},
	{match: "^[{#}] {fn} at {file}:{line}", frame: true},
	{match: "^[{#}] {fn}", frame: true},
	{match: "^@ {*}", fix: func(r *report) {
		words := strings.Fields(strings.TrimSuffix(r.latest, " [inlined]"))
		if file, line, ok := cutPlace(words[len(words)-1]); ok && len(r.Frames) > 0 {
			r.frame().File, r.frame().Line = file, line
		}
	}},
	{match: "^in expression starting at {file}:{line}", frame: true, last: true},
	// A first line that ends in a colon leaves the reason to the next ones.
	{match: "^{*}", fix: sayMore, when: func(r *report) bool {
		return len(r.Frames) == 0 && r.said < 3 && (r.said > 0 || strings.HasSuffix(r.Message, ":"))
	}},
}

func sayMore(r *report) {
	r.said++
	r.say(r.latest)
}

func juliaHeading(r *report, earlier []line) {
	if lines := fromLast(earlier, "ERROR: "); lines != nil {
		r.startAt(lines, 2)
		r.Kind, r.Message = RuntimeError, strings.TrimPrefix(r.Message, "ERROR: ")
	}
}

func juliaError(r *report) {
	r.Message = strings.ReplaceAll(r.Message, "LoadError: ", "")
	for i := range r.Frames {
		f := &r.Frames[i]
		// Julia gives its own library's files as ./math.jl.
		if f.Function, _, _ = strings.Cut(f.Function, "("); strings.HasPrefix(f.File, "./") || f.File == "" {
			*f = Frame{}
		}
	}
}

// rustPanic knows that only the main thread's panic ends the program.
func rustPanic(r *report) {
	if r.traits |= survivable | unsure; r.Name == "main" {
		r.traits = uncaught
	}
	r.Name, r.Message = "", "panic: "+r.Message
}

func goPanic(r *report, earlier []line) {
	if lines := fromLast(earlier, "panic: ", "fatal error: "); lines != nil {
		r.Kind = RuntimeError
		r.startAt(lines, 1)
	}
}

var matlabLines = []sequel{
	{match: "^Error in {symbol} (line {line})", frame: true, last: true},
	{match: "^}", last: true},
	{match: "^{*}", fix: sayMore, when: func(r *report) bool { return r.said < 2 && !strings.HasSuffix(r.Message, ".") }},
}

// matlabError takes off the braces and backspaces that MATLAB puts round an error.
func matlabError(r *report) {
	r.Message, r.Text = strings.Trim(r.Message, "{}\b "), strings.Trim(r.Text, "{}\b ")
	r.Frames = slices.DeleteFunc(r.Frames, func(f Frame) bool { return f.Line == 0 })
	for i, f := range r.Frames {
		file, _, _ := strings.Cut(f.Function, ">")
		r.Frames[i] = Frame{File: file + ".m", Line: f.Line}
	}
}

// lineBefore is for messages whose text is the line before them.
func lineBefore(r *report, earlier []line) {
	if len(earlier) > 0 {
		r.startAt(earlier[len(earlier)-1:], 1)
	}
}

var perlWarnings = []string{
	"uninitialized value", "isn't numeric", "masks earlier", "redefined", "deprecated", "experimental", "Wide character", "on closed filehandle",
	"used only once", "Possible ", "Useless use", "better written", "substr outside", "Deep recursion", "arning",
}

// perlError moves "at FILE line N." to the frame. Perl's warnings have that form too.
func perlError(r *report) {
	at := strings.LastIndex(r.Text, " at ")
	file, rest, ok := strings.Cut(r.Text[max(at, 0):], " line ")
	if digits, _ := cutDigits(rest); ok && at > 0 {
		r.Message, r.Frames = r.Text[:at], append(r.Frames, Frame{File: strings.TrimPrefix(file, " at "), Line: number(digits)})
	}
	r.Message, _, _ = strings.Cut(r.Message, " (@INC ")
	if contains(r.Message, perlWarnings...) {
		r.Kind = ""
	} else if toneOf(r.Message) < trouble {
		r.traits |= unsure
	}
}
