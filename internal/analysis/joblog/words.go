package joblog

import (
	"slices"
	"strings"
)

const (
	maxWords = 3
	// How many lines of ordinary work may lie between an error and the end that it explains.
	alarmingReach = 30
	troubleReach  = 4
)

// LastWords returns the lines that most likely say why a job failed: at most three, the most
// telling first and the others in the order of the output. They are never Slurm's or a launcher's
// follow-up, jobcrash's notice, timings or a site's epilog. LooksLikeError tells an error from
// what is merely the last line. It returns nil if the job's programs printed nothing.
func (l *Log) LastWords() []Event { return l.wordsBefore(nil) }

// LastLine returns the last line that the job's programs printed, whatever it says, or nil.
func (l *Log) LastLine() []Event {
	for _, r := range slices.Backward(l.remarks()) {
		if r.tone() != aside {
			return []Event{r.Event}
		}
	}
	return nil
}

// LastSaid returns the last line of a text that is more than a tool's follow-up or a farewell, or "".
func LastSaid(text string) string {
	for _, line := range slices.Backward(strings.FieldsFunc(text, func(c rune) bool { return c == '\n' || c == '\r' })) {
		if line = strings.TrimSpace(line); line != "" && toneOf(line) >= work {
			return line
		}
	}
	return ""
}

// LooksLikeError reports whether one of the last words reads as an error.
func (e *Event) LooksLikeError() bool { return e.Kind != "" || toneOf(e.Text) > work }

// Quote returns the line to quote. That of a known message of several lines is its telling part.
func (e *Event) Quote() string {
	if strings.Contains(e.Text, e.Message) {
		return e.Text
	}
	return e.Message
}

// wordsBefore returns the last words before a sign of the end, or with nil those of the whole output.
func (l *Log) wordsBefore(end *report) []Event {
	near := l.nearEnd(end)
	if len(near) == 0 {
		return nil
	}
	// Of errors in a row, the first is the cause of the others.
	last := 0
	for i, r := range near {
		if r.telling >= near[last].telling {
			last = i
		}
	}
	first := last
	for first > 0 && near[first].ordinary && near[first-1].telling == alarming && near[first-1].Input == near[last].Input && near[first-1].Text != near[first].Text {
		first--
	}
	words := []Event{near[first].Event}
	add := func(r candidate, most int) {
		if !slices.ContainsFunc(words, func(e Event) bool { return e.Text == r.Text }) {
			words = append(words[:min(len(words), most-1)], r.Event)
		}
	}
	// An error's text often runs on in the next lines.
	for _, r := range near[first+1:] {
		if near[first].telling <= work || len(words) == maxWords || r.Input != words[0].Input || r.tone() == closing || r.index > near[first].index+2*maxWords {
			break
		}
		if r.Rank == words[0].Rank && r.Task == words[0].Task {
			add(r, maxWords)
		}
	}
	add(near[last], maxWords)
	return words
}

// A candidate is a remark with the tone that is left to it at its distance from the end.
type candidate struct {
	*remark
	telling tone
}

// nearEnd returns the programs' lines that are near enough to the end to explain it, in the order of the output.
func (l *Log) nearEnd(end *report) (near []candidate) {
	since := 0 // lines of work
	var next *remark
	for _, r := range slices.Backward(l.remarks()) {
		if next != nil && next.Input != r.Input {
			next, since = nil, 0
		}
		if since > alarmingReach || next != nil && next.index-r.index > keptLines || end != nil && !l.mayExplain(r, end) || r.tone() == aside {
			continue
		}
		c := candidate{r, r.tone()}
		if since > troubleReach && c.telling != alarming {
			c.telling = aside
		}
		if near, next = append(near, c), r; r.tone() == work || r.tone() == uneasy {
			since++
		}
	}
	slices.Reverse(near)
	return near
}

// mayExplain leaves out other ranks' lines and later ones. Buffered output may come a little after a launcher's message.
func (l *Log) mayExplain(r *remark, end *report) bool {
	late, least := r.Input == end.Input && r.Line > end.Line, alarming
	if isSrunsExit(end) {
		least = trouble
	}
	return (!late || r.index-end.plainLines <= linesBeforeEnd && r.tone() >= least) && !l.differ(&report{Event: r.Event}, end)
}

// SaidBy returns the last line of the form "program: message" or "/path/program: message"
// among those near the output's end, or nil. tar's closing line gives way to its error.
func (l *Log) SaidBy(program string) (said *Event) {
	for _, r := range slices.Backward(l.remarks()) {
		name, _, ok := strings.Cut(r.Text, ": ")
		own := ok && (name == program || strings.HasSuffix(name, "/"+program) && !strings.Contains(name, " "))
		if said != nil && (!own || r.tone() != alarming || !strings.HasSuffix(said.Text, "exiting now")) {
			break
		} else if own {
			said = &r.Event
		}
	}
	return said
}
