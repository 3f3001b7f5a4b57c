package joblog

import (
	"slices"
	"strings"
)

// precursor returns the error that the job survived and that may well have brought about the cause:
// one right before it, or a failed setup before a program or a package is missing.
func (l *Log) precursor(cause *report, survived reports) *report {
	missing := cause.Kind == Launch || cause.Kind == MissingLibrary || cause.isSetup() ||
		contains(cause.Message, "No module named", "ImportError", "no package called", "not found in current path")
	return survived.first(func(r *report) bool {
		if !r.before(cause) || !r.isOwnWords() || strings.Contains(cause.Message, r.Message) {
			return false
		}
		if r.isSetup() {
			return missing && cause.plainLines-r.plainLines <= linesAfterDeath
		}
		return l.workAfter(r, cause) == 0
	})
}

// ReportsAChild reports whether an error is no more than Python's report of a command's status.
func (e *Event) ReportsAChild() bool {
	return contains(e.Message, "returned non-zero exit status", "CalledProcessError")
}

// childsError returns what such a command said.
func (l *Log) childsError(cause *report) string {
	if !cause.ReportsAChild() {
		return ""
	}
	for _, m := range slices.Backward(l.remarks()) {
		if m.ordinary && m.Input == cause.Input && m.Line < cause.Line && m.tone() >= trouble && cause.plainLines-m.index <= linesBeforeEnd {
			return m.Text
		}
	}
	return ""
}

// lastError returns the last of several commands that each failed in its own way. The first is likely
// the cause of the others, but a script may also run commands that have nothing to do with each other.
func lastError(cause *report, live reports) *report {
	if !cause.is(uncaught) || cause.Rank >= 0 || cause.Task >= 0 {
		return nil
	}
	for _, r := range slices.Backward(live) {
		if cause.before(r) && r.is(uncaught) && r.isOwnWords() && !contains(r.Message, "CalledProcessError", cause.Message) && Shape(r.Message) != Shape(cause.Message) {
			return r
		}
	}
	return nil
}

// lastComplaint returns the output's last line, if that tells of trouble and some work lies between it
// and an exception of which no launcher speaks. The program may have caught that exception.
func (l *Log) lastComplaint(cause *report, live reports) string {
	if cause.Kind != PythonTraceback || live.first(cause.before) != nil || l.workAfter(cause, nil) == 0 {
		return ""
	}
	for _, m := range slices.Backward(l.after(cause)) {
		if m.tone() >= work {
			if m.ordinary && m.tone() > work && m.index > cause.plainLines && !strings.Contains(cause.Message, m.Text) {
				return m.Text
			}
			break
		}
	}
	return ""
}
