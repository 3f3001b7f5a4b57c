// Package backtrace turns the stacks in a part into frames that know whose code they
// are in: the application's, MPI's, Python's or the system's. From those it tells
// where a thread was, as a person would say it.
package backtrace

import (
	"slices"

	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
)

// Stack is a backtrace, innermost frame first. Ranks in the same place share one.
type Stack struct {
	Frames    []Frame
	Truncated bool
	// Call is the outermost MPI call under way, or "", and CallAt its frame.
	Call   string
	CallAt int

	CallsAbort, Aborts bool // by MPI_Abort; by any of the library's ways
	Raised             bool // its Python frames are those of an exception, which has since left them
}

// None stands for a stack that was not recorded.
var None = &Stack{Frames: []Frame{}}

// Exited stands for a stack that showed nothing but a process's way out.
var Exited = &Stack{Frames: []Frame{}}

func newStack(frames []Frame, truncated bool) *Stack {
	s := &Stack{Frames: frames, Truncated: truncated}
	for i := range frames {
		if frames[i].Layer != MPI {
			continue
		}
		s.Aborts = s.Aborts || mpi.Aborts(frames[i].Function)
		if call := mpi.Call(frames[i].Function); call != "" {
			s.Call, s.CallAt, s.CallsAbort = call, i, s.CallsAbort || call == mpi.Abort
		}
	}
	// A static library's own functions are not all known by their names.
	for i := 0; i < s.CallAt && frames[s.CallAt].Module != "" && !mpi.IsRuntimeLibrary(frames[s.CallAt].Module); i++ {
		if frames[i].Layer == Application && frames[i].File == "" {
			frames[i].Layer = MPI
		}
	}
	return s
}

// Likeness is equal for copies of a stack, such as each node has.
type Likeness struct {
	frames         *Frame
	length, callAt int
	call           string
	flags          [4]bool
}

// Likeness takes no time, as it does not read the frames.
func (s *Stack) Likeness() Likeness {
	l := Likeness{length: len(s.Frames), callAt: s.CallAt, call: s.Call, flags: [...]bool{s.Truncated, s.CallsAbort, s.Aborts, s.Raised}}
	if l.length > 0 {
		l.frames = &s.Frames[0]
	}
	return l
}

// From returns the stack without its n innermost frames.
func (s *Stack) From(n int) *Stack {
	if n == 0 {
		return s
	}
	return newStack(s.Frames[n:], s.Truncated)
}

// BeforeExit returns what the stack of a process that exited says of its own code: the calls
// from the application's innermost on. A system's command has none that would help its user.
func (s *Stack) BeforeExit(isPackaged bool) *Stack {
	i := s.Culprit()
	switch {
	case s == None || s.Raised:
		return s
	case i < 0 || isPackaged && !s.HasSource():
		return Exited
	}
	return s.From(i)
}

// Has reports whether any frame matches.
func (s *Stack) Has(match func(Frame) bool) bool { return slices.ContainsFunc(s.Frames, match) }

// HasSource reports whether the stack shows a line of the application's code.
func (s *Stack) HasSource() bool {
	return s.Has(func(f Frame) bool { return f.Layer == Application && f.Line > 0 })
}

// Calls reports whether one of the functions is on the stack.
func (s *Stack) Calls(functions ...string) bool {
	return s.Has(func(f Frame) bool { return !f.Python && slices.Contains(functions, f.Function) })
}

// Culprit returns the index of the innermost frame that is the application's, or -1.
func (s *Stack) Culprit() int {
	return slices.IndexFunc(s.Frames, func(f Frame) bool { return f.Layer == Application && (f.Module != "" || f.Python || f.FromOutput) })
}

// InMPI reports whether the library is what is running, the system's code aside.
func (s *Stack) InMPI() bool {
	i := slices.IndexFunc(s.Frames, func(f Frame) bool { return f.Layer != System && f.Module != "" })
	return i >= 0 && s.Frames[i].Layer == MPI
}

// IsService reports whether this is a thread that the MPI library started.
func (s *Stack) IsService() bool {
	for _, f := range slices.Backward(s.Frames) {
		if f.Layer != System {
			return !s.Truncated && mpi.RunsServiceThread(f.Module)
		}
	}
	return false
}

// Find returns the index of the frame that is at the same instruction as f, or -1.
func (s *Stack) Find(f Frame) int {
	return slices.IndexFunc(s.Frames, func(g Frame) bool { return SameInstruction(f, g) })
}

// StartsAt reports whether the innermost frame is at the same instruction as f.
func (s *Stack) StartsAt(f Frame) bool {
	return len(s.Frames) > 0 && SameInstruction(s.Frames[0], f)
}

// StartsIdentified reports whether the innermost frame has a name, or a build id to find one by.
func (s *Stack) StartsIdentified() bool {
	return len(s.Frames) > 0 && (s.Frames[0].Function != "" || s.Frames[0].BuildID != "")
}

// Path returns the stack outermost first, folded unless full.
func (s *Stack) Path(full bool) []Frame {
	path := slices.Clone(s.Frames)
	slices.Reverse(path)
	if full {
		return path
	}
	innermost := len(path) - 1 - s.Culprit()
	if s.Culprit() < 0 && s.Call == "" {
		return path[max(0, len(path)-3):]
	}
	var folded []Frame
	lacksPython, caller := s.LacksPython(), slices.IndexFunc(s.Frames, isOwnPython)
	for i, f := range path {
		switch {
		case lacksPython && isEvaluator(f):
			folded, lacksPython = append(folded, Frame{Function: "(Python frames missing)"}), false
		case s.Call != "" && i == len(path)-1-s.CallAt:
			folded = append(folded, Frame{Function: s.Call, Module: f.Module, Layer: MPI})
		case isPackage(f) && caller >= 0 && i != len(path)-caller && i != innermost:
			// Of installed packages, only what the user's code called and where that ended are shown.
		case f.Layer == Application:
			folded = append(folded, f)
		case i == innermost+1 && f.Layer != Interpreter && (s.Call == "" || s.CallAt > s.Culprit()):
			// What the application called, without the library's line.
			folded = append(folded, Frame{Function: f.Function, Module: f.Module, Offset: f.Offset, Layer: f.Layer})
		}
	}
	return folded
}

// ReachesBeyond reports whether s has outer frames that a truncated stack of the same thread lacks.
// Their lengths alone cannot tell, since all deep stacks are folded to one length.
func (s *Stack) ReachesBeyond(other *Stack) bool {
	return other.Truncated && (len(s.Frames) > len(other.Frames) || len(s.Frames) == len(other.Frames) && !s.Truncated)
}
