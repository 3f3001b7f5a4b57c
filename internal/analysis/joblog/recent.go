package joblog

import "strings"

// A scanner remembers its latest ordinary lines, and the start of a long one.
const (
	keptLines = 128
	maxLine   = 640
)

// A line is an ordinary line: one that no format took.
type line struct {
	label
	text          string // without labels
	input, number int
	index         int // among the ordinary lines of its input, from 0
}

// recent is a ring of the latest ordinary lines. They are read only
// when some message or the end of the input makes them matter.
type recent [keptLines]struct {
	text   []byte // in the reader's buffer, until it is released
	copied []byte
	number int
}

// remember counts an ordinary line.
func (s *scanner) remember(p *piece) {
	slot := &s.recent[uint(s.plainLines)%keptLines]
	slot.text, slot.number = nil, p.number
	if p.from == 0 {
		slot.text = p.text[:min(len(p.text), maxLine)]
	}
	s.plainLines++
}

// release copies the lines that are still remembered out of the reader's buffer.
func (s *scanner) release() {
	for i := max(s.released, s.plainLines-keptLines); i < s.plainLines; i++ {
		slot := &s.recent[i%keptLines]
		slot.copied = append(slot.copied[:0], slot.text...)
		slot.text = slot.copied
	}
	s.released = s.plainLines
}

// since returns the ordinary lines from an index on, as far as they are remembered.
func (s *scanner) since(index int) (lines []line) {
	index = max(index, s.plainLines-keptLines)
	lines = make([]line, 0, s.plainLines-index)
	for i := index; i < s.plainLines; i++ {
		slot := &s.recent[i%keptLines]
		l, text := cutLabels(string(slot.text))
		if text = trimEnd(text); len(slot.text) == maxLine {
			text += "..."
		}
		lines = append(lines, line{l, text, s.input, slot.number, i})
	}
	return lines
}

// keepLines hands the log the lines that lead up to this point.
func (s *scanner) keepLines() {
	s.log.lines = append(s.log.lines, s.since(s.kept)...)
	s.kept = s.plainLines
}

// lookBack lets a format read the lines that its writer printed before the message. No
// line is offered twice, which keeps a flood of such messages linear.
func (s *scanner) lookBack(b *block) {
	var own []line
	for _, l := range s.since(s.offered) {
		if l.rank == b.writer.rank && l.task == b.writer.task && isPlainLine([]byte(l.text)) {
			own = append(own, l)
		}
	}
	s.offered = s.plainLines
	b.matcher.earlier(&b.report, own)
}

// fromLast returns the lines from the last that has one of the prefixes, or nil.
func fromLast(lines []line, prefixes ...string) []line {
	for i := len(lines) - 1; i >= 0; i-- {
		if hasPrefix(lines[i].text, prefixes...) {
			return lines[i:]
		}
	}
	return nil
}

// startAt makes lines the start of the message, and the first few of them its text.
func (r *report) startAt(lines []line, most int) {
	if len(lines) == 0 {
		return
	}
	r.Line, r.Text, r.Message = lines[0].number, lines[0].text, ""
	for _, l := range lines[:min(most, len(lines))] {
		r.say(l.text)
	}
}

// say adds a line to the message.
func (r *report) say(text string) {
	if text = strings.TrimSpace(text); r.Message == "" {
		r.Message = text
	} else if text != "" && len(r.Message) <= maxText {
		r.Message += " " + text
	}
}

func (l line) event() Event {
	text := clip(l.text)
	return Event{Rank: l.rank, Task: l.task, PID: l.pid, Host: clip(l.host), Message: text, Text: text, Input: l.input, Line: l.number, Count: 1}
}
