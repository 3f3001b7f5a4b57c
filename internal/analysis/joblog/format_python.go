package joblog

import (
	"path"
	"strings"
)

func init() { register(pythonFormats) }

var pythonFormats = []format{
	{source: "python", kind: PythonTraceback, match: "Traceback (most recent call last):{text}", traits: survivable, gap: 8,
		read: readTraceback, end: endTraceback},
	// IPython, and with it papermill and nbconvert, and rich draw tracebacks of their own.
	{source: "python", kind: PythonTraceback, match: "^{id}{_}Traceback (most recent call last)$", traits: uncaught, gap: 100,
		read: readDrawnTraceback, end: endTraceback},
	{source: "python", kind: PythonTraceback, match: "─ Traceback (most recent call last) ─{text}", traits: survivable, gap: 8,
		read: readDrawnTraceback, end: endTraceback},
	// Python prints these before a traceback that it goes on after.
	{source: "python", kind: "", match: "{Exception ignored in|Exception ignored on|Error in atexit._run_exitfuncs|--- Logging error ---|Error processing line }", gap: 4,
		read: readIgnored},

	// The main script's own syntax error has no heading.
	{source: "python", kind: "", match: "^{SyntaxError|IndentationError|TabError}: {*}", traits: uncaught | fallback, earlier: syntaxError},
	{source: "python", kind: Launch, match: "{word}: {can't open file|No module named|Error while finding module specification|can't find '__main__'} {*}",
		traits: uncaught | fallback, fix: byInterpreter},
	{source: "argparse", kind: RuntimeError, traits: uncaught,
		match: "^{*}: error: {unrecognized arguments|the following arguments are|argument |one of the arguments|too few arguments|no such option|ambiguous option}"},
	{source: "click", kind: "", match: "^Try {*}{--help|-h}{'|\"} for help.", traits: uncaught,
		more: []sequel{{match: "^Error: {text}", last: true, fix: func(r *report) { r.Kind = RuntimeError }}}},

	{source: "python", kind: PythonTraceback, match: "Fatal Python error: {text}", gap: 3, fix: faultHandler,
		more: []sequel{
			{match: `^File "{path}", line {line} in {fn}`, frame: true},
			// The frames so far were another thread's.
			{match: "^Current thread 0x", fix: func(r *report) { r.Frames, r.Name = r.Frames[:0], "current" }},
			{match: "^Thread 0x", fix: func(r *report) { r.ended = r.Name != "" }},
			{match: "^Extension modules:", last: true},
		}},
}

// pythonFrame reads `File "fit.py", line 9, in load`.
func pythonFrame(text string) (f Frame, ok bool) {
	if text, ok = strings.CutPrefix(text, `File "`); !ok {
		return f, false
	}
	if f.File, text, ok = strings.Cut(text, `", line `); !ok {
		return f, false
	}
	digits, text := cutDigits(text)
	if name, named := strings.CutPrefix(text, ", in "); named {
		f.Function = name
	}
	f.Line = number(digits)
	return f, digits != ""
}

func readIgnored(b *block, text string, indent int) bool {
	taken := text == heading+":" || readTraceback(b, text, indent)
	b.ended = b.traceback.phase == raised
	return taken
}

// readDrawnTraceback reads rich's "│ fit.py:9 in load │", and IPython's "File fit.py:9, in load(path)"
// and "Cell In[3], line 2". Their source lines are numbered.
func readDrawnTraceback(b *block, text string, indent int) bool {
	boxed := hasPrefix(text, "│", "╰")
	bare := strings.Trim(text, "│ ")
	place, function, _ := strings.Cut(strings.TrimPrefix(bare, "File "), " in ")
	function, _, _ = strings.Cut(function, "(")
	if cell, line, ok := strings.Cut(bare, ", line "); ok && strings.HasPrefix(cell, "Cell In") {
		line, _ = cutDigits(line)
		b.addFrame(Frame{function, cell, number(line)})
	} else if file, line, ok := cutPlace(place); ok && strings.HasSuffix(file, ".py") && !strings.Contains(file, " ") {
		b.addFrame(Frame{function, file, line})
	} else if !boxed && b.exception(text, indent) && b.traceback.named {
		b.ended = true
	} else {
		return boxed || isDigit(text[0]) || hasPrefix(text, "->", "--", "(...")
	}
	return true
}

func syntaxError(r *report, earlier []line) {
	// Between the place and the error are at most the source line and its caret.
	lines := fromLast(earlier[max(0, len(earlier)-3):], `File "`)
	if lines == nil {
		return
	}
	if f, ok := pythonFrame(lines[0].text); ok {
		r.Kind, r.Frames = PythonTraceback, append(r.Frames, f)
		r.Name, _, _ = strings.Cut(r.Message, ":")
	}
}

// byInterpreter leaves out the exceptions that a program logs in the same words.
func byInterpreter(r *report) {
	if program, _, _ := strings.Cut(r.Message, ": "); !hasPrefix(path.Base(program), "python", "pypy") || strings.Contains(program, " ") {
		r.Kind = ""
	}
}

// faultHandler knows Ray's workers by their label "(name pid=N)". Ray replaces one that crashes, and goes on.
func faultHandler(r *report) {
	r.Signal, r.Name = describedSignal(r.Message), ""
	if label, _, _ := strings.Cut(r.Text, ") "); strings.HasPrefix(label, "(") && strings.Contains(label, "pid=") {
		r.traits |= survivable
	}
}
