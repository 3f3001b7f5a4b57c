package joblog

import (
	"slices"
	"strings"
)

// A traceback is the state of reading Python's report of an exception, which may be a chain of several.
type traceback struct {
	phase    phase
	indent   int  // of the last frame, or of the exception after it
	named    bool // the exception is known by its name, or else is only the first line that could be one
	colon    bool // follows its name, so that it has a text
	trailing int  // lines since the exception

	outer    int     // how many frames belong to an exception that only wraps this one
	previous []Frame // of the exception that this one followed from
	echoed   string  // that exception
}

type phase uint8

const (
	inFrames phase = iota
	raised
	chained // the next traceback followed from this one
	wrapped // the next traceback is what really happened, in a worker
)

const (
	heading     = "Traceback (most recent call last)"
	shortText   = 40 // says little, if indented lines follow it
	maxTrailing = 24 // lines of an exception's text before the next link of its chain
)

func readTraceback(b *block, text string, indent int) bool {
	t := &b.traceback
	// An exception group has a bar before its lines.
	if strings.HasSuffix(b.prefix, "Exception Group") && strings.HasPrefix(text, "| ") {
		bare := strings.TrimLeft(text[1:], " ")
		text, indent = bare, len(text)-len(bare)
	}
	if f, ok := pythonFrame(text); ok && t.phase == inFrames {
		b.addFrame(f)
		t.indent = indent
		return true
	}
	switch {
	case hasPrefix(text, "During handling of the above exception", "The above exception was the direct cause"):
		t.phase = chained
	case t.phase != inFrames && (strings.HasPrefix(text, "+-+-") || strings.HasSuffix(text, "terminated with the following error:")):
		t.phase = wrapped
	case strings.HasPrefix(text, "Set the environment variable HYDRA_FULL_ERROR"):
		b.traits, b.ended = uncaught, true // Hydra cut the outer frames off
	case strings.HasSuffix(text, heading+":"):
		return b.nextLink(text)
	case t.phase == inFrames:
		// Source lines and their carets are indented further than their frames, unless mail undid that.
		return len(b.Frames) > t.outer && indent > t.indent+1 || b.exception(text, indent)
	case t.phase == raised:
		return b.afterException(text, indent)
	default:
		return false
	}
	return true
}

// nextLink starts on the next traceback of a chain, and reports false for one that is no part of it.
func (b *block) nextLink(text string) bool {
	t := &b.traceback
	switch {
	case t.phase == wrapped, t.phase == raised && strings.HasPrefix(text, "Original "):
		t.outer = len(b.Frames)
	case t.phase == chained:
		t.previous, t.echoed = slices.Clone(b.Frames[min(t.outer, len(b.Frames)):]), b.exceptionText()
		if b.Frames = b.Frames[:min(t.outer, len(b.Frames))]; b.Cause == "" {
			b.Cause = t.echoed
		}
	default:
		return false
	}
	t.phase, t.named, t.trailing, b.Name, b.Message = inFrames, false, 0, "", ""
	return true
}

var exceptionEndings = []string{"Error", "Exception", "Interrupt", "Exit", "Iteration", "Expired", "Found", "Failure", "Group", "error", "timeout"}

// exception reads a line that may be the exception. Other processes' lines may come first, so
// one that is not known by its name stands only until a better one comes.
func (b *block) exception(text string, indent int) bool {
	t := &b.traceback
	class, message, colon := strings.Cut(text, ":")
	class, _, _ = strings.Cut(class, "(") // Ray's RayTaskError(ValueError)
	if message != "" && message[0] != ' ' || strings.ContainsFunc(class, isNotInName) {
		return false
	}
	name := class[strings.LastIndexByte(class, '.')+1:]
	capital := name != "" && strings.TrimLeft(name, "_") != "" && strings.TrimLeft(name, "_")[0]-'A' < 26
	known := capital && name != class && message != "" || class != "error" && hasSuffix(name, exceptionEndings...)
	if !known && (!capital || b.Name != "") {
		return false
	}
	b.Name, b.Message, t.named, t.colon = class, strings.TrimSpace(message), known, colon
	if known || indent < t.indent {
		t.phase, t.indent = raised, indent
	}
	return true
}

func isNotInName(c rune) bool {
	return c > 'z' || !isDigit(byte(c)) && byte(c)|0x20-'a' >= 26 && !strings.ContainsRune("._<>", c)
}

// afterException adds the next lines to an exception whose first line says little. Nothing marks
// where its text ends, so the others are left as ordinary lines.
func (b *block) afterException(text string, indent int) bool {
	t := &b.traceback
	// An indented list may run on for hundreds of lines, as when PyTorch names each parameter that does not fit.
	if t.named && t.trailing >= maxFolds && b.strays == 0 && indent > t.indent+1 && !strings.HasPrefix(text, `File "`) {
		return true
	}
	t.trailing++
	b.ended = t.trailing > maxTrailing
	if !t.named && t.trailing <= 2 && b.exception(text, indent) {
		return true
	}
	// Another process's traceback may be next.
	if _, ok := pythonFrame(text); ok {
		t.trailing = max(t.trailing, maxFolds+1)
	}
	unfinished := b.Message == "" && t.colon || strings.HasSuffix(b.Message, ":")
	if t.trailing <= maxFolds && (unfinished || indent > t.indent+1 && b.strays == 0) && isPlainLine([]byte(text)) && !hasPrefix(text, "srun:", "slurmstepd") {
		if unfinished || len(b.Message) < shortText {
			b.say(text)
		}
		return true
	}
	return false
}

func (r *report) exceptionText() string {
	if r.Name != "" && r.Message != "" {
		return r.Name + ": " + r.Message
	}
	return r.Name
}

// exitHandlers tidy up after a program. Python prints what they raise, and the status stays as it was.
var exitHandlers = []string{"_run_finalizers", "_exitfunc", "_run_exitfuncs", "__del__"}

// endTraceback settles the exception, and whether anything caught it.
func endTraceback(b *block) {
	r, t := &b.report, &b.traceback
	// A chain that was cut off still has its earlier exception.
	if r.Name == "" && t.echoed != "" {
		r.Name, r.Message, _ = strings.Cut(t.echoed, ": ")
	}
	text := r.exceptionText()
	// A pool raises its worker's exception again.
	if text == t.echoed {
		r.Frames = append(r.Frames, t.previous...)
	}
	if _, reason, _ := strings.Cut(r.Cause, ": "); r.Cause == text || len(reason) > 8 && strings.Contains(text, reason) {
		r.Cause = ""
	}
	if len(r.Frames) > 0 {
		switch outermost := r.Frames[0]; {
		case outermost.Function == "<module>", outermost.Function == "_run_module_as_main":
			r.traits = uncaught
		case slices.Contains(exitHandlers, outermost.Function), strings.HasSuffix(outermost.File, "resource_tracker.py"):
			r.Kind = ""
		case outermost.Function == "_bootstrap_inner":
			r.traits |= unsure
		}
	}
	slices.Reverse(r.Frames)
	// A lone program's refused connection is its own trouble.
	r.Lost = lostPeer(r.Message) && (r.Rank >= 0 || contains(text, "gloo", "NCCL", "nccl", "MPI", "Dist", "c10d") ||
		slices.ContainsFunc(r.Frames, func(f Frame) bool { return contains(f.File, "/distributed/", "mpi4py") }))
	switch r.Name[strings.LastIndexByte(r.Name, '.')+1:] {
	case "ChildFailedError", "SignalException":
		r.Kind, r.Victim, r.traits = Cleanup, true, proxied
	case "CellExecutionError", "PapermillExecutionError": // the cell's own traceback follows
		r.Kind, r.Victim = Cleanup, true
	case "KeyboardInterrupt":
		r.Victim = true
	}
	r.Message = text
}
