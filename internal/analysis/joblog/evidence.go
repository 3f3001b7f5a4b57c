package joblog

import (
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/internal/base/signals"
)

const maxEvidence = 6

// collectEvidence fills in what the failure's messages say.
func (f *Failure) collectEvidence() {
	// One message of each sort says more than the same one from six ranks.
	var shown reports
	for _, r := range slices.Concat(f.messages, f.context) {
		same := func(o *report) bool { return o.Kind == r.Kind && o.Source == r.Source && o.traits == r.traits }
		if len(shown) < maxEvidence && shown.first(same) == nil {
			shown, f.Evidence = append(shown, r), append(f.Evidence, r.Event)
		}
	}
	for _, r := range f.messages {
		// The "address" of a signal that was sent is a uid and a pid.
		if f.Address == "" && (f.Signal == signals.SEGV || f.Signal == signals.BUS) {
			f.Address = r.Address
		}
		if f.Frames == nil {
			f.Frames = r.Place()
		}
	}
}

// signalFrames start the names of frames that are in every trace of a signal.
var signalFrames = []string{
	"??", "Unknown", "raise", "gsignal", "abort", "__GI_", "__pthread_kill", "pthread_kill", "__libc_", "__restore_rt", "killpg", "__sigaction",
	"__assert", "ucs_", "for__", "_gfortran", "__funlockfile", "_L_unlock", "_start",
}

// Place returns the frames that say where the program was: all of a Python traceback, and
// of other traces, whose depth varies with who printed them, the program's innermost.
func (e *Event) Place() []Frame {
	if e.Kind == PythonTraceback {
		return e.Frames
	}
	for _, frame := range e.Frames {
		skip := func(prefix string) bool { return strings.HasPrefix(frame.Function, prefix) }
		if frame != (Frame{}) && !slices.ContainsFunc(signalFrames, skip) {
			// gfortran's name for a procedure of a module.
			if _, name, ok := strings.Cut(frame.Function, "_MOD_"); ok {
				frame.Function = name
			}
			return []Frame{frame}
		}
	}
	return nil
}
