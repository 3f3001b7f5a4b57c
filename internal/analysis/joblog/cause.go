package joblog

import "github.com/jobcrash/jobcrash/internal/base/signals"

func isCause(r *report) bool {
	if r.Victim || r.is(doubtful) {
		return false
	}
	switch r.Kind {
	case Signal, Exit, Abort, MPIError, NoFinalize, Assertion, HeapCheck, Exception, RuntimeError, PythonTraceback,
		MissingLibrary, Launch, Complaint:
		return true
	}
	return false
}

// firstCause returns the message that the failure starts with, or nil.
func firstCause(live reports) *report {
	victims := live.where(isVictim)
	better := live.first(func(r *report) bool {
		return r.Lost || isCause(r) && !r.is(vague) && r.Signal != 0 && r.Signal != signals.ABRT
	}) != nil
	// Where ranks raise at once, one's traceback may cut another's off before its exception.
	whole := live.first(func(r *report) bool { return isCause(r) && r.Kind == PythonTraceback && !isCutOff(r) }) != nil
	causes := live.where(func(r *report) bool {
		return isCause(r) && !victims.echoes(r) && (!r.is(vague) || !better) && (!isCutOff(r) || !whole)
	})
	// Singletons run to their end, and whatever they then do wrong follows from it.
	if r := live.first(func(r *report) bool { return r.Kind == Singletons && !r.is(doubtful) }); r != nil && !causes.first(isCause).before(r) {
		if live.first(func(r *report) bool { return r.Source == "hydra" && r.Kind == Signal }) == nil {
			return r
		}
	}
	var best *report
	for i, r := range causes {
		// Nothing orders the messages of different files, but what they say does.
		if (i == 0 || causes[i-1].Input != r.Input) && (best == nil || weight(r) > weight(best)) {
			best = r
		}
	}
	if best != nil && best.is(secondHand) {
		// A launcher's banner goes to another stream, and may overtake the trace.
		for _, r := range causes.episode(best) {
			if r.plainLines-best.plainLines <= linesBeforeEnd && weight(r) > weight(best) && !victims.endedBetween(best, r) {
				best = r
			}
		}
	}
	if r := overtaken(best, causes); r != nil && r.Task >= 0 && r.Task == best.Task {
		return r
	}
	if best != nil {
		// STOP with a text is an error once the launcher says that it came too soon.
		if stop := live.first(isQuietStop); best.Kind == NoFinalize && stop.before(best) {
			return stop
		}
		return best
	}
	// Only a signal makes Hydra print its closing line.
	if trailer := live.first(isHydraTrailer); trailer != nil {
		if r := live.first(func(r *report) bool { return r.is(doubtful) && r.Kind == Signal }); r != nil {
			return r
		}
		if trailer.is(doubtful) {
			return trailer
		}
	}
	// With nothing before it, the task that srun reports as killed was not killed
	// by srun.
	if r := live.first(func(r *report) bool { return isCause(r) || r.Victim && !r.Lost }); r != nil &&
		isKill(r) && r.Source == "slurm" && r.Task >= 0 && live.first(isLost) == nil {
		return r
	}
	return nil
}

// overtaken returns an error that may have been on its way when srun said that its task had exited, or nil.
// srun can be thousands of lines behind. The error of a later step would have a notice of its own.
func overtaken(notice *report, live reports) *report {
	if notice == nil || !isSrunsExit(notice) {
		return nil
	}
	r := live.first(func(r *report) bool { return notice.before(r) && isCause(r) && r.is(uncaught) && r.isOwnWords() })
	if live.first(func(o *report) bool { return isSrunsExit(o) && r.before(o) }) != nil {
		return nil
	}
	return r
}

func isHydraTrailer(r *report) bool { return r.Source == "hydra" && r.Kind == Cleanup && r.Signal != 0 }
func isSrunsExit(r *report) bool    { return r.Source == "slurm" && r.Kind == Exit }
func isCutOff(r *report) bool       { return r.Kind == PythonTraceback && r.Message == "" }
func isQuietStop(r *report) bool    { return r.Kind == RuntimeError && r.is(doubtful) }
func isVictim(r *report) bool       { return r.Victim }
func isLost(r *report) bool         { return r.Lost }

// weight ranks messages by how near to a cause they are.
func weight(r *report) int {
	switch {
	case r.Kind == Assertion, r.Kind == HeapCheck, r.Kind == Exception, r.Kind == MissingLibrary, r.Kind == Launch:
		return 6
	case r.Signal != 0 && !r.is(secondHand):
		return 5
	case r.Kind == RuntimeError, r.Kind == PythonTraceback:
		return 4
	case r.Kind == Abort, r.Kind == MPIError:
		return 3
	case r.Kind == Signal:
		return 2
	case r.Kind == NoFinalize:
		return 1
	}
	return 0
}
