package joblog

import (
	"slices"
	"strings"
)

func init() { register(chemistryFormats) }

// The large codes of chemistry and materials, most of which draw a box round an error.
var chemistryFormats = []format{
	{source: "vasp", kind: RuntimeError, match: "I REFUSE TO CONTINUE WITH THIS SICK JOB", earlier: vaspBox},
	{source: "vasp", kind: RuntimeError, traits: uncaught | fallback,
		match: "{VERY BAD NEWS! internal error|ZBRENT: fatal error|Error EDDDAV: Call to|LAPACK: Routine ZPOTRF failed|ERROR FEXCP: |ERROR FEXCF: }"},

	{source: "cp2k", kind: RuntimeError, match: "* [ABORT] {text}", more: []sequel{{match: "^*****", last: true}, {match: "^*{*}*$", fix: cp2kLine}},
		fix: func(r *report) { r.Message = strings.TrimLeft(r.Message, "* ") }},

	{source: "gaussian", kind: RuntimeError, match: "Error termination via Lnk1e in {*}", earlier: gaussianError},
	{source: "orca", kind: RuntimeError, match: "ORCA finished by error termination in {*}", earlier: toolError},
	{source: "orca", kind: RuntimeError, match: "^{INPUT ERROR|UNRECOGNIZED OR DUPLICATED KEYWORD(S) IN SIMPLE INPUT LINE}$", traits: uncaught, more: textLines},
	{source: "namd", kind: RuntimeError, match: "^{Reason: |}FATAL ERROR: {text}", traits: uncaught | fallback},
	{source: "namd", kind: RuntimeError, match: "^ERROR: {Atoms moving too fast|Constraint failure in RATTLE}{*}", traits: uncaught},
	{source: "amber", kind: RuntimeError, match: "SANDER BOMB in subroutine {fn}", more: textLines},
	{source: "amber", kind: RuntimeError, traits: uncaught | fallback,
		match: "{Error on OPEN: |ERROR: Calculation halted.|Coordinate resetting cannot be accomplished|PMEMD Terminated Abnormally}"},
	{source: "abinit", kind: RuntimeError, match: "^--- !{ERROR|BUG}$", gap: 1, more: []sequel{
		{match: "^src_file: {file}"},
		{match: "^src_line: {line}"},
		{match: "^mpi_rank: {rank}"},
		{match: "^message: {text}", fix: func(r *report) { r.Message = "" }},
		{match: "^...", last: true},
		{match: "^{*}", fix: func(r *report) { r.say(r.latest); r.ended = len(r.Message) > maxText }},
	}},
}

// vaspBox reads the lines between the box's large letters and its last line.
func vaspBox(r *report, earlier []line) {
	start := len(earlier)
	for start > 0 && strings.HasSuffix(earlier[start-1].text, "|") && !contains(earlier[start-1].text, "EEEEEEE", "BBBBB") {
		start--
	}
	lines := slices.Clone(earlier[start:])
	for i := range lines {
		lines[i].text = strings.Trim(lines[i].text, "| ")
	}
	r.startAt(lines, 4)
}

// cp2kLine reads the text beside the figure that CP2K draws. The last line holds the place.
func cp2kLine(r *report) {
	const figure = len("*  \\___/ ")
	text := strings.Trim(r.latest[min(figure, len(r.latest)):], "* ")
	if file, line, ok := cutPlace(text); ok && !strings.Contains(text, " ") {
		r.Frames, r.ended = append(r.Frames, Frame{File: file, Line: line}), true
	} else {
		r.say(text)
	}
}

// gaussianError puts the reason, which is in the lines before, ahead of the link that failed.
func gaussianError(r *report, earlier []line) {
	lines := slices.DeleteFunc(slices.Clone(earlier[max(0, len(earlier)-3):]), func(l line) bool {
		return strings.HasPrefix(l.text, "Error termination request")
	})
	link, _, _ := strings.Cut(r.Message, " at ")
	if i := slices.IndexFunc(lines, func(l line) bool { return toneOf(l.text) > work }); i >= 0 {
		r.startAt(lines[i:], 2)
	} else {
		lineBefore(r, lines)
	}
	if !strings.HasPrefix(r.Message, link) {
		r.say(link)
	}
}
