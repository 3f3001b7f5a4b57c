package backtrace

import (
	"path"

	"github.com/jobcrash/jobcrash/internal/base/lazy"
	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
)

// Layer says whose code a frame is in.
type Layer int

// The layers.
const (
	Application Layer = iota
	System            // the C library and the language runtimes
	MPI               // an MPI library and what it stands on
	Interpreter       // the native code that runs Python, and joins it to other native code
)

var (
	systemLibrary = lazy.Regexp(`^(\[vdso\]|ld(-linux.*|-[\d.]+)\.so|lib(` +
		`c|m|mvec|pthread|dl|rt|stdc\+\+|c\+\+(abi)?|gcc_s|unwind|gfortran|quadmath|gomp|i?omp5?|ifcore(mt)?|irc|intlc|(hwa|[almt]|ub)san|clang_rt\.[\w-]+` +
		`)(-[\d.]+)?\.so)`)
	// The same code in a static program, and the libraries of C++, Rust and Go in any.
	systemFunction = lazy.Regexp(`^(std::|__gnu_cxx::|__cxa_|__cxxabiv1::|_Unwind_|_gfortran_|__libc_|__assert|` +
		`runtime\.[a-z(]|(os|syscall)\.Exit$|log\.(\(\*Logger\)\.)?Fatal|` +
		`__(sanitizer|interceptor|(hwa|[almt]|ub)san)[_:]|__pthread_|__GI_|_int_|__mem|__str|__restore_rt$|(_start|clone3?|start_thread|raise|abort|_?exit|_Exit|kill|` +
		`pthread_kill|__run_exit_handlers|malloc_printerr|malloc|realloc|c?free)$)`)
)

// layerOf takes the frame's module with its directory.
func layerOf(f *Frame, module string) Layer {
	switch {
	case mpi.IsRuntimeLibrary(f.Module), mpi.IsRuntimeFunction(f.Function):
		return MPI
	case f.Trampoline, systemLibrary().MatchString(f.Module), systemFunction().MatchString(f.Function):
		return System
	case isInterpreterModule(module), isInterpreterFunction(f.Function):
		return Interpreter
	}
	return Application
}

// IsApplication reports whether a function of the module at a path does the job's
// own work, as an interpreter does too.
func IsApplication(module, function string) bool {
	layer := layerOf(&Frame{Module: path.Base(module), Function: function}, module)
	return layer == Application || layer == Interpreter
}

var packaged = lazy.Regexp(`^(/usr/s?bin/|/usr/lib|/bin/|/lib|[^/])|/lib/python|/(python|libpython|libffi)[^/]*$`)

// IsPackaged reports whether a file came with the system or with Python.
func IsPackaged(file string) bool { return packaged().MatchString(file) }
