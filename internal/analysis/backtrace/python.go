package backtrace

import (
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/internal/base/lazy"
	"github.com/jobcrash/jobcrash/internal/stack/python"
)

var (
	// What leads from Python to native code: its own extensions, libffi and mpi4py.
	pythonGlue = lazy.Regexp(`/lib-dynload/|/mpi4py/|/libffi[^/]*$`)
	// The interpreter, where a program holds it. PyInit_ is an extension's own.
	pythonFunction = lazy.Regexp(`^_?Py([A-Z][A-Za-z]*)?_`)
	// Cython names the files of a package without their directory.
	pythonLibrary = lazy.Regexp(`^<(frozen |__array_function__|decorator-gen)|^[^/].*\.p(yx|xi)$|/(site|dist)-packages/|/lib(64)?/python\d`)
)

func isInterpreterModule(path string) bool {
	return python.IsInterpreter(path) || pythonGlue().MatchString(path)
}

func isInterpreterFunction(name string) bool {
	return pythonFunction().MatchString(name) && !strings.HasPrefix(name, "PyInit_")
}

func isPython(f Frame) bool    { return f.Python }
func isPackage(f Frame) bool   { return f.Python && pythonLibrary().MatchString(f.Path) }
func isOwnPython(f Frame) bool { return f.Python && !isPackage(f) }
func isEvaluator(f Frame) bool { return python.Evaluates(f.Function) && !f.Inlined }

// PythonCaller returns the index of the innermost Python frame of the user's own
// scripts, or else of any installed package, or -1.
func (s *Stack) PythonCaller() int {
	if i := slices.IndexFunc(s.Frames, isOwnPython); i >= 0 {
		return i
	}
	return slices.IndexFunc(s.Frames, isPython)
}

// HasPython reports whether the stack shows calls of Python functions.
func (s *Stack) HasPython() bool { return s.Has(isPython) }

// RunsPython reports whether Python code was running, whether or not the stack shows it.
func (s *Stack) RunsPython() bool { return s.Has(isEvaluator) || s.Has(isPython) }

// LacksPython reports whether Python code was running that the stack does not show.
func (s *Stack) LacksPython() bool { return s.Has(isEvaluator) && !s.Has(isPython) }

// Native returns the frames that every source of stacks yields.
func (s *Stack) Native() []Frame { return slices.DeleteFunc(slices.Clone(s.Frames), isPython) }

// WithTraceback returns the stack with the Python frames that a process printed. The text does
// not say which call of the evaluator ran which, so all follow the innermost. A stack with no
// frame of the interpreter's is only the process's way out after it, and is dropped.
func (s *Stack) WithTraceback(printed *Stack) *Stack {
	at := slices.IndexFunc(s.Frames, isEvaluator)
	if at < 0 {
		at = slices.IndexFunc(s.Frames, func(f Frame) bool { return f.Layer == Interpreter && !f.Inlined && f.Function != "_start" })
	}
	if s.Call == "" && at < 0 {
		return printed
	} else if at < 0 {
		at = len(s.Frames) - 1
	}
	with := newStack(slices.Concat(s.Frames[:at+1], printed.Frames, s.Frames[at+1:]), s.Truncated)
	with.Raised = printed.Raised
	return with
}
