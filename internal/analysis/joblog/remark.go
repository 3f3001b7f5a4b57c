package joblog

import (
	"cmp"
	"slices"
	"strings"
)

// maxEpilog is how many lines a site's epilog may have after its heading.
const maxEpilog = 80

// UnseenEnd is the line with which a node ends a text if its program may have printed more.
const UnseenEnd = "jobcrash: what was printed after this was not seen"

// A remark is a line that may be quoted.
type remark struct {
	Event
	ordinary bool // no format took it
	index    int  // how many ordinary lines came before it
	offstage bool // it is in a site's epilog, or is not known to be near the end

	heard  bool
	sounds tone
}

// tone is worked out on demand, as most lines are too far from the end to matter.
func (r *remark) tone() tone {
	if !r.heard {
		if r.heard, r.sounds = true, toneOf(r.Text); r.offstage && r.sounds != alarming {
			r.sounds = aside
		}
	}
	return r.sounds
}

// remarks returns the lines that were kept and the programs' own messages, in the order of the output.
func (l *Log) remarks() []*remark {
	if l.remarked != nil {
		return l.remarked
	}
	var epilog *line
	cut := map[int]bool{} // by input
	for _, line := range l.lines {
		cut[line.input] = line.text == UnseenEnd
	}
	for i, line := range l.lines {
		if epilogHeading().MatchString(strings.ToLower(line.text)) {
			epilog = &l.lines[i]
		}
		inEpilog := epilog != nil && epilog.input == line.input && line.index-epilog.index < maxEpilog
		l.remarked = append(l.remarked, &remark{Event: line.event(), ordinary: true, index: line.index, offstage: inEpilog || cut[line.input]})
	}
	for i := range l.reports {
		if r := &l.reports[i]; r.isOwnWords() {
			l.remarked = append(l.remarked, &remark{Event: r.Event, index: r.plainLines, heard: true, sounds: alarming})
		}
	}
	slices.SortStableFunc(l.remarked, func(a, b *remark) int { return cmp.Or(a.Input-b.Input, a.index-b.index, a.Line-b.Line) })
	return l.remarked
}

// isOwnWords reports whether a program said what was wrong, and not merely that it ended.
func (r *report) isOwnWords() bool {
	switch r.Kind {
	case Assertion, HeapCheck, Exception, RuntimeError, PythonTraceback, MissingLibrary, Launch, MPIError, Complaint:
		return !r.Victim && r.Message != "" && !r.is(doubtful)
	}
	return false
}

// after returns the remarks of r's input that follow it.
func (l *Log) after(r *report) []*remark {
	all := l.remarks()
	from, _ := slices.BinarySearchFunc(all, r, func(m *remark, r *report) int { return cmp.Or(m.Input-r.Input, m.index-r.plainLines) })
	to, _ := slices.BinarySearchFunc(all, r, func(m *remark, r *report) int { return m.Input - r.Input - 1 })
	return all[from:max(from, to)]
}

// workAfter counts the lines of ordinary work between r and a later message, or else the end of
// its input. Timings, closing echoes, an epilog and more words of failure are not work.
func (l *Log) workAfter(r, until *report) int {
	return l.countAfter(r, until, func(t tone) bool { return t == work || t == uneasy })
}

// spokeAfter reports whether a program printed anything at all after r.
func (l *Log) spokeAfter(r, until *report) bool {
	return l.countAfter(r, until, func(t tone) bool { return t >= work }) > 0
}

// countAfter also counts every line that was not kept.
func (l *Log) countAfter(r, until *report, counts func(tone) bool) int {
	end := l.plainLines[r.Input]
	if r.before(until) {
		end = until.plainLines
	}
	n := end - r.plainLines
	for _, m := range l.after(r) {
		if m.index >= end {
			break
		}
		if m.ordinary && !counts(m.tone()) {
			n--
		}
	}
	return n
}
