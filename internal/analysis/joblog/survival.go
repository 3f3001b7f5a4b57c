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
	if r.isSetup() {
		return l.survivedSetup(r, all)
	}
	if !r.before(notice) {
		notice = nil
	}
	death := all.first(func(o *report) bool { return l.confirms(o, r) && !follows(o, notice) })
	next := all.first(func(o *report) bool { return r.before(o) && isCause(o) && !o.is(survivable) && !follows(o, notice) })
	worked := l.workAfter(r, cmp.Or(death, notice))
	switch ended := r.is(uncaught) && !l.saysItGoesOn(r); {
	case death == nil && r.isProbe() && (worked > 0 || next != nil):
		return true
	case ended && r.Source == "shell" && next != nil && next.Source != "shell":
		return true // it ended a script that the job's had called or sourced
	case ended && death != nil:
		return next.before(death) && l.workAfter(r, next) > linesAfterDeath
	case ended:
		return worked > linesAfterDeath || notice != nil && worked > linesBeforeEnd
	case r.Kind == Complaint:
		return l.spokeAfter(r, death) || next != nil && !death.before(next) && next != death ||
			death == nil && (notice != nil || r.is(unsure) || l.workedElsewhere(r))
	case death != nil:
		// What ended the step is the last that went wrong in it.
		return next.before(death) && (next.isOwnWords() || next.Signal != 0) || r.before(death) && worked > linesAfterDeath && r.Source != death.Source
	case next != nil || l.workedElsewhere(r):
		return true
	case notice != nil:
		// The others may have waited for a rank or a thread that raised.
		return r.Kind != PythonTraceback || worked > linesInDoubt
	}
	return r.is(unsure) || l.spokeAfter(r, nil)
}

// confirms reports whether o is a sign of death near r, and no other process's. A workflow
// runs its other jobs to their end before it gives up.
func (l *Log) confirms(o, r *report) bool {
	if o.Kind == Cleanup && o.Source == r.Source && o.Source != "python" && r.Kind != Complaint {
		return r.before(o)
	}
	near := o.Input != r.Input || r.before(o) && o.plainLines-r.plainLines < linesWhileDying
	return near && o != r && (o.Kind == Exit || o.Kind == Abort || o.Kind == NoFinalize || o.Lost) && !l.differ(r, o)
}

// isProbe reports whether r is from a one-liner by which a script asks if it has a package.
func (r *report) isProbe() bool {
	return len(r.Frames) == 1 && r.Frames[0].File == "<string>" && r.Frames[0].Line == 1 && r.Name == "ModuleNotFoundError"
}

// restarted returns the last failure of workers after which torchrun started them again, or nil. It then prints no summary.
func (l *Log) restarted(all reports) *report {
	for _, r := range slices.Backward(all) {
		if r.Source == "torchrun" && r.is(vague) && l.workAfter(r, nil) > linesInDoubt {
			return r
		} else if r.Source == "torchrun" || r.is(proxied) || r.Source == "slurm" && !r.EndsJob() {
			break
		}
	}
	return nil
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
	return len(later) > 0 || l.spokeAfter(r, nil) || l.workedElsewhere(r) || r.isPreparation()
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

// workedElsewhere reports whether the job's work shows in another file and not in r's own. Nothing
// then tells whether r came before that work or after it.
func (l *Log) workedElsewhere(r *report) bool {
	for input, lines := range l.plainLines {
		if input != r.Input && lines > linesBeforeEnd && r.plainLines <= linesAfterDeath {
			return true
		}
	}
	return false
}

// saysItGoesOn reports whether the program said that it tries again. It may catch an exception at its top level.
func (l *Log) saysItGoesOn(r *report) bool {
	next := l.after(r)
	return r.Kind == PythonTraceback && slices.ContainsFunc(next[:min(len(next), linesInDoubt)], func(m *remark) bool {
		return m.index-r.plainLines < linesInDoubt && m.ordinary &&
			contains(strings.ToLower(m.Text), "retrying", "will retry", "continuing", "falling back", "skipping", "trying again")
	})
}
