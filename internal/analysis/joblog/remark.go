package joblog

import (
	"cmp"
	"slices"
	"strings"
)

// maxEpilog is how many lines a site's epilog may have after its heading.
const maxEpilog = 80

// A remark is a line that may be quoted.
type remark struct {
	Event
	ordinary bool // no format took it
	index    int  // how many ordinary lines came before it
	inEpilog bool

	heard  bool
	sounds tone
}

// tone is worked out on demand, as most lines are too far from the end to matter.
func (r *remark) tone() tone {
	if !r.heard {
		if r.heard, r.sounds = true, toneOf(r.Text); r.inEpilog && r.sounds != alarming {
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
	for i, line := range l.lines {
		if epilogHeading().MatchString(strings.ToLower(line.text)) {
			epilog = &l.lines[i]
		}
		inEpilog := epilog != nil && epilog.input == line.input && line.index-epilog.index < maxEpilog
		l.remarked = append(l.remarked, &remark{Event: line.event(), ordinary: true, index: line.index, inEpilog: inEpilog})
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
