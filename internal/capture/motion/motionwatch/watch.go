//go:build linux

// Package motionwatch compares the sightings of a running process, with a breakpoint to tell what it did between them.
package motionwatch

import (
	"cmp"

	"github.com/jobcrash/jobcrash/internal/capture/motion"
	"github.com/jobcrash/jobcrash/internal/linux/perf"
)

// Watch follows one process from sighting to sighting. Between them it keeps a breakpoint where the
// library call will return. Its zero value is ready for use.
type Watch struct {
	last       *motion.Look
	breakpoint *perf.Breakpoint
	resting    bool // the last sighting is too old to compare with
}

// See takes the next sighting, and returns what it shows. A stopped process shows nothing.
func (w *Watch) See(now motion.Sighting, stopped bool) motion.Motion {
	m := motion.Motion{Stopped: stopped}
	if before := w.Last(); before != nil && !w.resting && !stopped && !before.Stopped {
		switch motion.HasMoved(&before.Position, &now.Position, before.Returned) {
		case motion.Yes:
			m.Moving = true
		case motion.No:
			m.StillSince = cmp.Or(before.StillSince, before.Time)
		}
	}
	// A new breakpoint would leave a moment unwatched.
	if m.StillSince.IsZero() || w.Returned() != motion.No || w.last.Return != now.Return {
		if w.Rest(); now.Return != 0 {
			w.breakpoint, _ = perf.SetBreakpoint(now.Thread, now.Return) // without one, the frames and variables must tell
		}
	}
	w.last, w.resting = &motion.Look{Sighting: now, Motion: m}, false
	return m
}

// Returned says whether the call of the last sighting has returned.
func (w *Watch) Returned() motion.Answer {
	switch {
	case w.breakpoint == nil:
		return motion.Unknown
	case w.breakpoint.WasHit():
		return motion.Yes
	}
	return motion.No
}

// Last returns the last sighting as it now stands, or nil.
func (w *Watch) Last() *motion.Look {
	if w.last == nil {
		return nil
	}
	look := *w.last
	look.Returned = w.Returned()
	return &look
}

// Rest frees the breakpoint. The next sighting starts afresh.
func (w *Watch) Rest() {
	if w.breakpoint != nil {
		w.breakpoint.Close()
	}
	w.breakpoint, w.resting = nil, true
}
