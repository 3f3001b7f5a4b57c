package backtrace

import (
	"fmt"
	"slices"

	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
)

// Location says where a stack is, behind separator, or returns "": its innermost
// place, and the line of Python that led there.
func (s *Stack) Location(separator string) string {
	caller := s.PythonCaller()
	switch {
	case caller < 0 || caller == s.Culprit() && !s.Raised:
		return innermostPlace(s, separator)
	case s.Raised && s.Call == mpi.Finalize:
		return fmt.Sprintf("%sin %s, after an exception in %s", separator, s.Call, s.Frames[caller])
	case s.Raised:
		return fmt.Sprintf("%safter an exception in %s", separator, s.Frames[caller])
	case s.Frames[s.Culprit()].Python && s.Call != "" && s.Call != mpi.Abort && s.CallAt < s.Culprit():
		return fmt.Sprintf("%sin %s, called from %s", separator, s.Call, s.Frames[caller])
	}
	return fmt.Sprintf("%s, called from %s", innermostPlace(s, separator), s.Frames[caller])
}

// innermostPlace is the application's innermost frame, and what it had called or was called within.
func innermostPlace(s *Stack, separator string) string {
	i := s.Culprit()
	switch {
	case i < 0 && s.Call != "":
		return separator + "in " + s.Call
	case len(s.Frames) == 0:
		return ""
	case i < 0:
		return separator + "in " + s.Frames[0].String()
	case s.Call != "" && s.CallAt > i:
		return fmt.Sprintf("%sin %s, in %s", separator, s.Frames[i], s.Call)
	case s.Call != "" && s.Call != mpi.Abort:
		return fmt.Sprintf("%sin %s, called from %s", separator, s.Call, s.Frames[i])
	case s.Frames[i].Name() == "":
		return separator + "at " + s.Frames[i].String()
	case i > 0 && s.Frames[0].Module == "":
		return fmt.Sprintf("%sin a call to %s from %s", separator, s.Frames[0].Offset, s.Frames[i])
	}
	return separator + "in " + s.Frames[i].String()
}

// Position tells places apart as a person would: by the MPI call and the
// application's line, not by where the library happened to be.
func (s *Stack) Position(withPython bool) string {
	at := ""
	if i := slices.IndexFunc(s.Frames, func(f Frame) bool { return f.Layer == Application && f.Module != "" }); i >= 0 {
		f := s.Frames[i]
		if at = f.Module + " " + f.Offset; f.Line > 0 {
			at = fmt.Sprintf("%s:%d", f.File, f.Line)
		}
	}
	if i := s.PythonCaller(); withPython && i >= 0 {
		at += " " + s.Frames[i].Place()
	}
	return s.Call + " " + at
}
