package joblog

import (
	"cmp"
	"slices"
	"strings"
)

const (
	maxWords = 3
	// How many lines of ordinary work may lie between an error and the end that it explains.
	alarmingReach = 30
	troubleReach  = 4
	maxEpilog     = 80
)

// A remark is a line that may be quoted.
type remark struct {
	Event
	tone     tone
	ordinary bool
	index    int // how many ordinary lines came before it
}

// remarks returns the lines that were kept and the programs' own messages, in the order of the output.
func (l *Log) remarks() []remark {
	if l.heard != nil {
		return l.heard
	}
	var epilog *line
	for i, line := range l.lines {
		r := remark{line.event(), toneOf(line.text), true, line.index}
		if epilogHeading().MatchString(strings.ToLower(line.text)) {
			epilog = &l.lines[i]
		}
		if epilog != nil && epilog.input == line.input && line.index-epilog.index < maxEpilog && r.tone != alarming {
			r.tone = aside
		}
		l.heard = append(l.heard, r)
	}
	for i := range l.reports {
		if r := &l.reports[i]; r.isOwnWords() {
			l.heard = append(l.heard, remark{r.Event, alarming, false, r.plainLines})
		}
	}
	slices.SortStableFunc(l.heard, func(a, b remark) int { return cmp.Or(a.Input-b.Input, a.index-b.index, a.Line-b.Line) })
	return l.heard
}

// isOwnWords reports whether a program said what was wrong, and not merely that it ended.
func (r *report) isOwnWords() bool {
	switch r.Kind {
	case Assertion, HeapCheck, Exception, RuntimeError, PythonTraceback, MissingLibrary, Launch, MPIError, Complaint:
		return !r.Victim && r.Message != "" && !r.is(doubtful)
	}
	return false
}

// LastWords returns the lines that most likely say why a job failed: at most three, the most
// telling first and the others in the order of the output. They are never Slurm's or a launcher's
// follow-up, jobcrash's notice, timings or a site's epilog. LooksLikeError tells an error from
// what is merely the last line. It returns nil if the job's programs printed nothing.
func (l *Log) LastWords() []Event { return l.wordsBefore(nil) }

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
	all := slices.DeleteFunc(slices.Clone(l.remarks()), func(r remark) bool {
		if end != nil && l.differ(&report{Event: r.Event}, end) {
			return true
		}
		// Buffered output may come a little after the launcher's message.
		return r.tone == aside || end != nil && r.Input == end.Input && r.Line > end.Line && (r.tone < alarming || r.index-end.plainLines > linesBeforeEnd)
	})
	best, last, since := -1, -1, 0 // last ends the errors in a row that best starts
	for i, r := range slices.Backward(all) {
		if i+1 < len(all) && all[i+1].Input != r.Input {
			since = 0
		} else if i+1 < len(all) && all[i+1].index-r.index > keptLines {
			since = alarmingReach + 1
		}
		near := since <= troubleReach || r.tone == alarming && since <= alarmingReach
		// Of errors in a row, the first is the cause of the others.
		inRow := best == i+1 && r.tone == alarming && all[best].tone == alarming && all[best].Input == r.Input && all[best].Kind == "" && r.Text != all[best].Text
		if near && (best < 0 || r.tone > all[best].tone || inRow) {
			if best = i; !inRow {
				last = i
			}
		}
		if r.tone == work {
			since++
		}
	}
	if best < 0 {
		return nil
	}
	words := []Event{all[best].Event}
	for _, r := range all[best+1:] {
		// An error's text often runs on in the next lines.
		if all[best].tone <= work || len(words) == maxWords || r.Input != words[0].Input || r.tone == closing || r.Line > words[0].Line+2*maxWords {
			break
		}
		if r.Rank == words[0].Rank && r.Task == words[0].Task && !slices.ContainsFunc(words, func(e Event) bool { return e.Text == r.Text }) {
			words = append(words, r.Event)
		}
	}
	if final := all[last].Event; !slices.ContainsFunc(words, func(e Event) bool { return e.Text == final.Text }) {
		words = append(words[:min(len(words), maxWords-1)], final)
	}
	return words
}

// SaidBy returns the last line of the form "program: message" or "/path/program: message"
// among those near the output's end, or nil.
func (l *Log) SaidBy(program string) *Event {
	for _, r := range slices.Backward(l.remarks()) {
		if name, _, ok := strings.Cut(r.Text, ": "); ok && (name == program || strings.HasSuffix(name, "/"+program) && !strings.Contains(name, " ")) {
			return &r.Event
		}
	}
	return nil
}
