package report

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/analysis/witness"
	"github.com/jobcrash/jobcrash/internal/base/lazy"
	"github.com/jobcrash/jobcrash/internal/base/lists"
)

// messageLines is how far the rest of a message may lie from its first line.
const messageLines = 400

// mark is a place in the output that the verdict rests on. Its line is an index into linesOf.
type mark struct {
	text         *archive.Text
	line, column int
}

var colourCode = lazy.Regexp(`\x1b\[[0-9;]*[mK]`)

// linesOf returns the lines that were kept of a text, without colours, and where those of its tail start.
func linesOf(t *archive.Text) (lines []string, tail int) {
	for _, end := range [][]byte{t.Head, t.Tail} {
		if tail = len(lines); len(end) > 0 {
			lines = append(lines, strings.Split(strings.TrimSuffix(colourCode().ReplaceAllString(string(end), ""), "\n"), "\n")...)
		}
	}
	return lines, tail
}

// verdictEvents returns the messages that the verdict rests on, the most telling first.
// If it needed none, they are those in which the output tells of a like failure.
func verdictEvents(r *analysis.Report) []joblog.Event {
	eventsOf := func(f *witness.Fact) []joblog.Event {
		return lists.Where(append([]joblog.Event{f.Said}, f.Evidence...), func(e joblog.Event) bool { return e.Text != "" })
	}
	cause := r.Verdict.Fact
	events := eventsOf(cause)
	for _, f := range r.Facts {
		if len(events) == 0 && len(cause.Origins) > 0 && f.Witness == witness.Output && f.Type == cause.Type && f.Signal == cause.Signal &&
			(len(f.Ranks) == 0 || slices.Contains(cause.Ranks, f.Ranks[0])) {
			events = eventsOf(f)
		}
	}
	return events
}

// verdictMarks returns the verdict's lines, the most telling first.
func verdictMarks(r *analysis.Report) (marks []mark) {
	var texts []*archive.Text // as witness.ReadLog scans them, two inputs each
	for _, n := range r.Nodes {
		for i := range n.Texts {
			if n.Texts[i].Kind == archive.TextOutput {
				texts = append(texts, &n.Texts[i])
			}
		}
	}
	for _, e := range verdictEvents(r) {
		// An event that was not read from these inputs can still be found by its text.
		at := min(max(0, e.Input/2), len(texts))
		for _, t := range slices.Concat(texts[at:], texts[:at]) {
			if found := findEvent(t, e); found != nil {
				marks = append(marks, found...)
				break
			}
		}
	}
	return marks
}

// findEvent marks the lines that hold an event's message, its first line, and those
// of its frames. Other lines between them may be another process's.
func findEvent(t *archive.Text, e joblog.Event) (marks []mark) {
	lines, tail := linesOf(t)
	at := func(i int, text string) mark { return mark{t, i, strings.Index(lines[i], text)} }
	text, start := opening(e.Text), e.Line-1+e.Input%2*tail
	if start < 0 || start >= len(lines) || !strings.Contains(lines[start], text) {
		for start = len(lines) - 1; start >= 0 && !strings.Contains(lines[start], text); {
			start--
		}
	}
	if start < 0 {
		return nil
	}
	rest := lines[start:min(len(lines), start+messageLines)]
	// A traceback may also quote the message as source code, but not after the exception's name.
	for _, words := range []string{opening(e.Name + ": " + e.Message), opening(e.Message), e.Name + ":", e.Name} {
		if i := slices.IndexFunc(rest, func(line string) bool { return strings.Contains(line, words) }); i >= 0 && words != "" && words[0] != ':' {
			marks = append(marks, at(start+i, words))
			break
		}
	}
	marks = append(marks, at(start, text))
	for i := start + 1; i < marks[0].line; i++ {
		if slices.ContainsFunc(e.Frames, func(f joblog.Frame) bool {
			return f.File != "" && strings.Contains(lines[i], path.Base(f.File)) && strings.Contains(lines[i], fmt.Sprint(f.Line))
		}) {
			marks = append(marks, at(i, ""))
		}
	}
	// A message may have been joined from several lines, and taken out of a box.
	for i := marks[0].line + 1; i < min(len(lines), marks[0].line+contextLines); i++ {
		if words := strings.Trim(lines[i], " \t\r|*#"); strings.Contains(words, " ") && strings.Contains(e.Message, opening(words)) {
			marks = append(marks, at(i, words))
		}
	}
	return marks
}

// opening returns enough of a quotation to know it by, since its end may have been cut or tidied.
func opening(text string) string {
	const enough = 60
	text, _, _ = strings.Cut(strings.TrimSuffix(text, "..."), "\n")
	return strings.TrimSpace(text[:min(len(text), enough)])
}
