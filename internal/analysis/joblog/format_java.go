package joblog

import "strings"

func init() { register(javaFormats) }

var javaFormats = []format{
	{source: "java", kind: RuntimeError, match: `Exception in thread "main" {text}`, traits: uncaught, more: javaLines, gap: 3, fix: javaError},
	{source: "java", kind: RuntimeError, match: `Exception in thread "{*}" {text}`, traits: survivable | unsure, more: javaLines, gap: 3, fix: javaError},
	{source: "java", kind: RuntimeError, match: "java.lang.OutOfMemoryError", traits: survivable | fallback, more: javaLines, fix: javaError},
	{source: "java", kind: RuntimeError, match: "There is insufficient memory for the Java Runtime{*}", traits: uncaught,
		more: []sequel{{match: "^Native memory", fix: sayMore}, {match: "^{An error report file|Possible reasons}"}, {match: "hs_err_pid"}}},
	{source: "java", kind: Signal, match: "A fatal error has been detected by the Java Runtime", gap: 1, fix: needSignal,
		more: []sequel{{match: "{SIG} ({id}) at pc", last: true}}},
	{source: "java", kind: Launch, match: "Error occurred during initialization of {VM|boot layer}", traits: uncaught, more: nextLine},
	{source: "java", kind: Launch, match: "Error: {Could not find or load main class|Unable to access jarfile|Invalid or corrupt jarfile} {*}", traits: uncaught},
}

// javaLines keeps the frames of the last "Caused by", which is where the trouble began.
var javaLines = []sequel{
	{match: "^at {fn}({file}:{line})", frame: true},
	{match: "^at {fn}({*})", frame: true},
	{match: "^Caused by: ", fix: func(r *report) { r.Cause, r.Frames = strings.TrimPrefix(r.latest, "Caused by: "), r.Frames[:0] }},
	{match: "^... {#} "},
}

func javaError(r *report) {
	if strings.Contains(r.Message, r.Cause) {
		r.Cause = ""
	}
	for i := range r.Frames {
		f := &r.Frames[i]
		f.Function = f.Function[strings.LastIndexByte(f.Function, '/')+1:] // its module
	}
}
