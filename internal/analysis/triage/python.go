package triage

import (
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/lazy"
	"github.com/jobcrash/jobcrash/internal/stack/python"
)

var (
	// What leads from Python to native code: its own extensions, libffi and mpi4py.
	pythonGlue = lazy.Regexp(`/lib-dynload/|/mpi4py/|/libffi[^/]*$`)
	// The interpreter, where a program holds it. PyInit_ is an extension's own.
	pythonFunction = lazy.Regexp(`^_?Py([A-Z][A-Za-z]*)?_`)
	pythonLibrary  = lazy.Regexp(`^<frozen |/(site|dist)-packages/|/lib(64)?/python\d`)
)

func isInterpreterModule(path string) bool {
	return python.IsInterpreter(path) || pythonGlue().MatchString(path)
}

func isInterpreterFunction(name string) bool {
	return pythonFunction().MatchString(name) && !strings.HasPrefix(name, "PyInit_")
}

func isPython(f Frame) bool      { return f.Python }
func isEvaluator(f Frame) bool   { return python.Evaluates(f.Function) && !f.Inlined }
func isInterpreter(f Frame) bool { return f.Layer == Interpreter }

// pythonCaller returns the index of the innermost Python frame of the user's own
// scripts, or else of any installed package, or -1.
func (s *Stack) pythonCaller() int {
	if i := slices.IndexFunc(s.Frames, func(f Frame) bool { return f.Python && !pythonLibrary().MatchString(f.Path) }); i >= 0 {
		return i
	}
	return slices.IndexFunc(s.Frames, isPython)
}

// lacksPython reports whether Python code was running that the stack does not show.
func (s *Stack) lacksPython() bool { return s.has(isEvaluator) && !s.has(isPython) }

// native returns the frames that every source of stacks yields.
func (s *Stack) native() []Frame { return slices.DeleteFunc(slices.Clone(s.Frames), isPython) }

// preferPython replaces a sample's stack by the same calls in a core, which has their Python frames.
func (n *Node) preferPython(f *fate, p *archive.Process) {
	if len(f.stack.Frames) == 0 || f.stack.has(isPython) {
		return
	}
	for i := range p.Snapshots {
		other := n.threadStack(&p.Snapshots[i], f.thread)
		if other == nil || p.Snapshots[i].Handled || !other.has(isPython) {
			continue
		}
		if at := other.find(f.stack.Frames[0]); at >= 0 {
			other = other.from(at)
			if native := other.native(); len(native) >= len(f.stack.Frames) &&
				slices.EqualFunc(f.stack.Frames, native[:len(f.stack.Frames)], sameInstruction) {
				f.stack = other
				return
			}
		}
	}
}
