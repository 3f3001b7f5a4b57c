package joblog

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// How many ordinary lines show that a job carried on: other ranks write a few while one dies,
// a script some more after its program died, and a dying job many that no format knows.
const (
	linesInDoubt    = 2
	linesBeforeEnd  = 8
	linesAfterDeath = 40
	linesWhileDying = 200
)

// survived reports whether the job went on after a message that need not be fatal.
func (l *Log) survived(r *report, all reports, notice *report) bool {
	if !r.is(survivable | uncaught) {
		return false
	}
	if !r.before(notice) {
		notice = nil
	}
	if r.isSetup() {
		return l.survivedSetup(r, all)
	}
	// Any later sign of death nearby confirms it, unless it is another process's.
	confirmed := all.first(func(o *report) bool {
		near := o.Input != r.Input || r.before(o) && o.plainLines-r.plainLines < linesWhileDying
		return near && (o.Kind == Exit || o.Kind == Abort || o.Kind == NoFinalize || o.Lost && o != r) && !follows(o, notice) && !l.differ(r, o) ||
			o.Kind == Cleanup && o.Source == r.Source && o.Source != "python" && r.before(o)
	})
	crashed := all.first(func(o *report) bool { return r.before(o) && !follows(o, notice) && isCause(o) && !o.is(survivable) })
	worked := l.workAfter(r, cmp.Or(confirmed, notice))
	if r.is(uncaught) && !l.saysItGoesOn(r) {
		// What ended the step is the last that went wrong in it.
		if confirmed != nil {
			return crashed.before(confirmed) && l.workAfter(r, crashed) > linesAfterDeath
		}
		return worked > linesAfterDeath || notice != nil && worked > linesBeforeEnd
	}
	if confirmed != nil {
		return crashed.before(confirmed) && (crashed.isOwnWords() || crashed.Signal != 0) || r.before(confirmed) && worked > linesAfterDeath && r.Source != confirmed.Source
	}
	if notice != nil && r.Kind == PythonTraceback {
		return crashed != nil || worked > linesInDoubt
	}
	return crashed != nil || r.is(unsure) && notice == nil || l.workedElsewhere(r, linesAfterDeath) || l.spokeAfter(r, notice)
}

// isSetup reports whether r is an error of a script's own, after which it runs its next command.
func (r *report) isSetup() bool {
	return r.is(survivable) && (r.Source == "shell" || r.Source == "modules" || r.Source == "conda" || r.Source == "make")
}

// survivedSetup takes such an error for fatal only if it is the job's last word, or the shell's status for it follows.
func (l *Log) survivedSetup(r *report, all reports) bool {
	later := all.where(func(o *report) bool {
		return (r.before(o) || o.Input != r.Input && !o.isSetup()) && o.Text != r.Text && (isCause(o) || o.Victim || o.EndsJob() || isOOM(o))
	})
	if status := later.first(func(o *report) bool { return o.Kind == Exit && (o.Code == 126 || o.Code == 127) }); status != nil && r.Kind == Launch {
		return later.first(func(o *report) bool { return o.before(status) && o.isOwnWords() }) != nil
	}
	return len(later) > 0 || l.spokeAfter(r, nil) || l.workedElsewhere(r, linesWhileDying) || r.isPreparation()
}

// preparations are commands that only prepare for a program, or describe its node.
var preparations = []string{"module", "ml", "conda", "mamba", "source", "activate", "deactivate", "nvidia-smi", "nvcc"}

// isPreparation reports whether a job may well do without what failed. Had its program
// failed for the lack, it would have said so afterwards.
func (r *report) isPreparation() bool {
	return r.Source == "modules" || r.Source == "conda" || slices.Contains(preparations, path.Base(r.Name)) ||
		slices.ContainsFunc(r.Frames, func(f Frame) bool {
			return hasSuffix(f.File, "rc", "profile") || strings.Contains(f.File, "/profile.d/")
		})
}

// workedElsewhere reports whether another file has more than so many lines. Nothing tells whether r came before it or after.
func (l *Log) workedElsewhere(r *report, most int) bool {
	for input, lines := range l.plainLines {
		if input != r.Input && lines > most {
			return true
		}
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

// saysItGoesOn reports whether the program said that it tries again. It may catch an exception at its top level.
func (l *Log) saysItGoesOn(r *report) bool {
	next := l.after(r)
	return r.Kind == PythonTraceback && slices.ContainsFunc(next[:min(len(next), linesInDoubt)], func(m *remark) bool {
		return m.index-r.plainLines < linesInDoubt && m.ordinary &&
			contains(strings.ToLower(m.Text), "retrying", "will retry", "continuing", "falling back", "skipping", "trying again")
	})
}
