package backtrace

import "slices"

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
	lacksPython := s.LacksPython()
	for i, f := range path {
		switch {
		case lacksPython && isEvaluator(f):
			folded, lacksPython = append(folded, Frame{Function: "(Python frames missing)"}), false
		case s.Call != "" && i == len(path)-1-s.CallAt:
			folded = append(folded, Frame{Function: s.Call, Module: f.Module, Layer: MPI})
		case f.Layer == Application:
			folded = append(folded, f)
		case i == innermost+1 && f.Layer != Interpreter && (s.Call == "" || s.CallAt > s.Culprit()):
			// What the application called, without the library's line.
			folded = append(folded, Frame{Function: f.Function, Module: f.Module, Offset: f.Offset, Layer: f.Layer})
		}
	}
	return folded
}
