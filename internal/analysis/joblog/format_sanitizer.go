package joblog

import "strings"

func init() { register(sanitizerFormats) }

var sanitizerFormats = []format{
	{source: "sanitizer", kind: RuntimeError, match: "=={pid}=={ERROR|WARNING}: {id}Sanitizer: {text}", more: sanitizerFrames, gap: 6, fix: sanitizerError},
	{source: "sanitizer", kind: RuntimeError, match: "WARNING: ThreadSanitizer: {*} (pid={pid})", more: sanitizerFrames, gap: 6, fix: sanitizerError},
	// By default, the program goes on after undefined behaviour.
	{source: "sanitizer", kind: RuntimeError, match: "{file}:{line}:{#}: runtime error: {text}", traits: survivable | unsure},
}

// sanitizerFrames reads the first stack. Later ones show where the memory was allocated or freed.
var sanitizerFrames = []sequel{
	{match: "^#0 ", fix: func(r *report) { r.ended = len(r.Frames) > 0; sanitizerFrame(r) }},
	{match: "^#{#} ", fix: sanitizerFrame},
	{match: "^SUMMARY: ", last: true},
}

// sanitizerFrame reads "#1 0x4011 in smooth /src/wave.c:31:7", and ThreadSanitizer's
// "#1 smooth /src/wave.c:31 (wave+0x11)".
func sanitizerFrame(r *report) {
	words := strings.Fields(r.latest)[1:]
	for len(words) > 0 && (words[0] == "in" || strings.HasPrefix(words[0], "0x")) {
		words = words[1:]
	}
	var f Frame
	for i, word := range words {
		if file, line, ok := cutPlace(word); ok {
			f.File, f.Line = file, line
		} else if !strings.HasPrefix(word, "(") || !strings.Contains(word, "+0x") {
			continue
		} else if contains(word, "san.so", "libclang_rt") || isRuntime(word) {
			return
		}
		f.Function, _, _ = strings.Cut(strings.Join(words[:i], " "), "(")
		break
	}
	if !r.ended && len(r.Frames) < maxFrames {
		r.Frames = append(r.Frames, f)
	}
}

// sanitizerError names the tool and the error, without the addresses that differ in every run.
func sanitizerError(r *report) {
	at := strings.LastIndexByte(r.Text[:max(0, strings.Index(r.Text, "Sanitizer: "))], ' ')
	r.Message = r.Text[at+1:]
	for _, detail := range []string{" on address", " on unknown address", " on 0x", " (pid=", " (pc ", " at pc ", ": 0x"} {
		r.Message, _, _ = strings.Cut(r.Message, detail)
	}
}
