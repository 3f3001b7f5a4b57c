package joblog

import (
	"slices"
	"strings"
)

func init() { register(workflowFormats) }

// Programs that run others: Snakemake, Nextflow and make.
var workflowFormats = []format{
	{source: "snakemake", kind: RuntimeError, match: "^Error in {rule|group} {word}:$", traits: survivable, earlier: toolError, gap: 12,
		more: []sequel{
			{match: "^message: ", fix: func(r *report) {
				text, _, _ := strings.Cut(strings.TrimPrefix(r.latest, "message: "), " For further error details")
				r.say(strings.TrimPrefix(text, "None"))
			}},
			{match: "^{jobid|input|output|log|conda-env|shell|cluster_jobid|external_jobid}:"},
			{match: "^Trying to restart job", last: true, fix: func(r *report) { r.Kind = "" }},
		}},
	{source: "snakemake", kind: RuntimeError, match: "^{id}{Exception|Error} in line {line} of {path}:$", traits: uncaught, more: textLines, fix: ruleException},
	{source: "snakemake", kind: RuntimeError, match: "^{id}{Exception|Error} in file {path}, line {line}:$", traits: uncaught, more: textLines, fix: ruleException},
	{source: "snakemake", kind: RuntimeError, match: "^{id}{Exception|Error} in rule {*} file {path}, line {line}:$", traits: uncaught, more: textLines, fix: ruleException},
	{source: "snakemake", kind: RuntimeError, match: "^{WorkflowError|IncompleteFilesException|LockException|AmbiguousRuleException|MissingRuleException}:$",
		traits: uncaught, more: textLines, fix: func(r *report) { r.Victim = strings.Contains(r.Message, "At least one job did not") }},
	{source: "snakemake", kind: Cleanup, match: "Exiting because a job execution failed", traits: victim},

	{source: "nextflow", kind: RuntimeError, match: "Error executing process > {*}", read: readNextflow, gap: 200},
	{source: "nextflow", kind: RuntimeError, match: "^ERROR ~ {text}", traits: uncaught | fallback},

	{source: "make", kind: RuntimeError, match: "{make|]}: *** [{*}] Error {#}$", traits: uncaught, earlier: compilerError},
	{source: "make", kind: Complaint, match: ": *** No {rule to make target|targets specified}", traits: survivable | fallback},
	{source: "make", kind: RuntimeError, match: "^{collect2: error: ld returned|compilation terminated.|compilation aborted for}", traits: uncaught, earlier: compilerError},
	{source: "make", kind: RuntimeError, match: "^CMake Error at {file}:{line} {*}", traits: uncaught, more: textLines},
}

// textLines is for a heading that the next few lines explain.
var textLines = []sequel{{match: "^{*}", fix: func(r *report) {
	if r.ended = toneOf(r.latest) == aside || hasPrefix(r.latest, `File "`, "Error in rule"); !r.ended {
		sayMore(r)
		r.ended = r.said == 3
	}
}}}

// ruleException leaves a failed command to "Error in rule", which follows and names the rule.
func ruleException(r *report) {
	r.Victim = strings.HasPrefix(r.Message, "CalledProcessError")
}

// toolError finds what the command of a rule said just before.
func toolError(r *report, earlier []line) {
	for _, l := range slices.Backward(earlier[max(0, len(earlier)-linesBeforeEnd):]) {
		if toneOf(l.text) == alarming {
			r.Cause = l.text
		}
	}
}

// readNextflow keeps the cause that Nextflow gives, and the most telling line of the command's own output.
func readNextflow(b *block, text string, _ int) bool {
	switch {
	case hasPrefix(text, "Caused by:", "Command ", "Work dir:") && strings.HasSuffix(text, ":"):
		b.section, b.ended = text, text == "Work dir:"
	case b.section == "Caused by:":
		b.Message, b.section = b.Message+": "+text, ""
	case b.section == "Command error:" && toneOf(text) >= max(uneasy, toneOf(b.Cause)):
		b.Cause = text
	}
	b.said++
	b.ended = b.ended || b.said > b.matcher.gap
	return !hasPrefix(text, "srun:", "slurmstepd") || b.section == "Command error:"
}

// compilerError finds the first error of the compiler or the linker.
func compilerError(r *report, earlier []line) {
	for i, l := range earlier {
		place, text, ok := strings.Cut(l.text, ": ")
		// gfortran gives the place on a line of its own, and then the source.
		if hasPrefix(l.text, "Error: ", "Fatal Error: ") {
			for _, before := range earlier[max(0, i-3):i] {
				if _, _, ok := cutPlace(before.text); ok && strings.HasSuffix(before.text, ":") {
					place, text = before.text, l.text
				}
			}
		}
		if ok && (hasPrefix(text, "error", "fatal error", "Error", "Fatal Error", "cannot find ") || strings.Contains(text, "undefined reference to")) {
			r.startAt(earlier[i:], 1)
			if file, line, ok := cutPlace(place); ok {
				r.Message, r.Frames = text, append(r.Frames, Frame{File: file, Line: line})
			}
			return
		}
	}
	toolError(r, earlier)
}
