package triage

import (
	"path"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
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
		`c|m|mvec|pthread|dl|rt|stdc\+\+|c\+\+(abi)?|gcc_s|unwind|gfortran|quadmath|gomp|i?omp5?|ifcore(mt)?|irc|intlc` +
		`)(-[\d.]+)?\.so)`)
	// The same code in a static program, and the C++ library's in any.
	systemFunction = lazy.Regexp(`^(std::|__gnu_cxx::|__cxa_|__cxxabiv1::|_Unwind_|_gfortran_|__libc_|__assert|` +
		`__pthread_|__GI_|_int_|__mem|__str|__restore_rt$|(_start|clone3?|start_thread|raise|abort|_?exit|_Exit|kill|` +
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

// Stack is a backtrace, innermost frame first. Ranks in the same place share one.
type Stack struct {
	Frames    []Frame
	Truncated bool
	// Call is the outermost MPI call under way, or "", and CallAt its frame.
	Call   string
	CallAt int

	callsAbort, aborts bool // by MPI_Abort; by any of the library's ways
	raised             bool // its Python frames are those of an exception, which has since left them
}

var noStack = &Stack{Frames: []Frame{}}

func newStack(frames []Frame, truncated bool) *Stack {
	s := &Stack{Frames: frames, Truncated: truncated}
	for i := range frames {
		if frames[i].Layer != MPI {
			continue
		}
		s.aborts = s.aborts || mpi.Aborts(frames[i].Function)
		if call := mpi.Call(frames[i].Function); call != "" {
			s.Call, s.CallAt, s.callsAbort = call, i, s.callsAbort || call == mpi.Abort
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

// from returns the stack without its n innermost frames.
func (s *Stack) from(n int) *Stack {
	if n == 0 {
		return s
	}
	return newStack(s.Frames[n:], s.Truncated)
}

func (s *Stack) has(match func(Frame) bool) bool { return slices.ContainsFunc(s.Frames, match) }

// Calls reports whether one of the functions is on the stack.
func (s *Stack) Calls(functions ...string) bool {
	return s.has(func(f Frame) bool { return !f.Python && slices.Contains(functions, f.Function) })
}

// Culprit returns the index of the innermost frame that is the application's, or -1.
func (s *Stack) Culprit() int {
	return slices.IndexFunc(s.Frames, func(f Frame) bool { return f.Layer == Application && (f.Module != "" || f.Python) })
}

// InMPI reports whether the library is what is running, the system's code aside.
func (s *Stack) InMPI() bool {
	i := slices.IndexFunc(s.Frames, func(f Frame) bool { return f.Layer != System && f.Module != "" })
	return i >= 0 && s.Frames[i].Layer == MPI
}

// isService reports whether this is a thread that the MPI library started.
func (s *Stack) isService() bool {
	for _, f := range slices.Backward(s.Frames) {
		if f.Layer != System {
			return !s.Truncated && mpi.RunsServiceThread(f.Module)
		}
	}
	return false
}

// find returns the index of the frame that is at the same instruction as f, or -1.
func (s *Stack) find(f Frame) int {
	return slices.IndexFunc(s.Frames, func(g Frame) bool { return sameInstruction(f, g) })
}

func (s *Stack) startsAt(f Frame) bool {
	return len(s.Frames) > 0 && sameInstruction(s.Frames[0], f)
}

// Node is a part, with what is worked out once for all of its processes.
type Node struct {
	*archive.Part
	Host      string
	stacks    []*Stack
	layers    map[[2]string]Layer
	libraries []*archive.Module // by module set
}

// NewNode prepares a part for analysis.
func NewNode(p *archive.Part) *Node {
	n := &Node{Part: p, Host: host(p), stacks: make([]*Stack, len(p.Stacks)), layers: map[[2]string]Layer{}}
	for _, set := range p.ModuleSets {
		var library *archive.Module
		if i := slices.IndexFunc(set, func(m int) bool { return p.Modules[m].MPI != nil }); i >= 0 {
			library = &p.Modules[set[i]]
		}
		n.libraries = append(n.libraries, library)
	}
	return n
}

// Stack returns the stack of a thread.
func (n *Node) Stack(t archive.Thread) *Stack {
	if n.stacks[t.Stack] == nil {
		frames := resolve(n.Part, t.Stack)
		for i := range frames {
			f := &frames[i]
			if f.Python {
				continue // the application's, even if it is named like a function of the system
			}
			key := [2]string{"", f.Function}
			if m := n.Stacks[t.Stack].Frames[i].Module; m != archive.None {
				key[0] = n.Modules[m].Path
			}
			layer, ok := n.layers[key]
			if !ok || f.Trampoline {
				layer = layerOf(f, key[0])
				n.layers[key] = layer
			}
			if f.Layer = layer; strings.HasPrefix(f.Path, "/usr/include/") && layer == Application {
				f.Layer = System
			}
		}
		n.stacks[t.Stack] = newStack(frames, n.Stacks[t.Stack].Truncated)
	}
	return n.stacks[t.Stack]
}

// Library returns the MPI library that a process loaded, or nil.
func (n *Node) Library(p *archive.Process) *archive.Module {
	if p.Modules == archive.None {
		return nil
	}
	return n.libraries[p.Modules]
}

// startsIdentified reports whether the innermost frame has a name, or a build id to find one by.
func (s *Stack) startsIdentified() bool {
	return len(s.Frames) > 0 && (s.Frames[0].Function != "" || s.Frames[0].BuildID != "")
}
