// Package motion tells a process that has moved from one that has not. It reduces a snapshot to
// a position, and compares two positions with what a breakpoint saw between them.
package motion

import (
	"debug/elf"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/internal/analysis/backtrace"
	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
	"github.com/jobcrash/jobcrash/internal/stack/procstate"
	"github.com/jobcrash/jobcrash/internal/stack/python"
	"github.com/jobcrash/jobcrash/internal/stack/symbols"
	"github.com/jobcrash/jobcrash/internal/stack/unwind"
)

const (
	maxThreads = 256
	maxStack   = 64 << 10
	stackBlock = 512
	maxStatics = 256 << 10
)

// Position is where the application's own code is. It leaves out the library call that the code
// is in, because a library that waits keeps polling and counting. Its Thread is 0 if it is not known.
type Position struct {
	// Thread is the first that is in an MPI call, or else the main one.
	Thread int
	// Return is where the library call will return to, or 0 if the thread runs the application's code.
	Return uint64
	// Call is the MPI call, unless it is one that never waits.
	Call string
	// Works means that the thread runs the application's code, and does more there than spin.
	Works bool
	State
	// These digest the other threads that run the user's own native code, the Python frames, and
	// the program's static variables. The last two are 0 where the memory was not to be had.
	Others, Python, Statics uint64
	Interpreted             bool
}

// State is a thread's innermost frame of the application, and all the frames outside it.
type State struct {
	Function, SP uint64
	Registers    map[int]uint64 // those that are known
	// Stack has a digest for each block from SP upwards, so that samples of different lengths can be compared.
	Stack []uint64
}

// Locate finds the position of a process. If it still runs, live is its whole memory.
func Locate(space *symbols.Space, s *procstate.Snapshot, pid int, live procstate.Memory) (p Position) {
	var threads []thread
	for _, t := range s.Threads[:min(len(s.Threads), maxThreads)] {
		threads = append(threads, readThread(space, s, t))
	}
	slices.SortFunc(threads, func(a, b thread) int { return a.id - b.id })
	leader := slices.IndexFunc(threads, func(t thread) bool { return t.call != "" })
	if leader < 0 {
		leader = max(0, slices.IndexFunc(threads, func(t thread) bool { return t.id == pid }))
	}
	if len(threads) == 0 || threads[leader].SP == 0 {
		return p
	}
	interpreted := python.Read(space, s)
	p = Position{Thread: threads[leader].id, Return: threads[leader].returnTo, Works: threads[leader].works, State: threads[leader].State, Interpreted: interpreted != nil}
	if call := threads[leader].call; !returnsAtOnce(call) {
		p.Call = call
	}
	// Libraries run threads of their own, for heartbeats and the like, whose work is no progress.
	var others, lines []any
	for i, t := range threads {
		frames := slices.DeleteFunc(slices.Clone(interpreted.Merge(t.id, t.stack).Frames), func(f unwind.Frame) bool { return !f.Python })
		switch {
		case i == leader:
			lines = append(lines, frames)
		case slices.ContainsFunc(t.stack.Frames, isUsersCode):
			others = append(others, t.summary())
		case slices.ContainsFunc(frames, func(f unwind.Frame) bool { return !isPythonLibrary(f.File) }):
			lines = append(lines, frames, t.summary())
		}
	}
	if p.Others = digest(others); interpreted != nil && interpreted.Missing == nil {
		p.Python = digest(lines)
	} else if interpreted == nil && live != nil {
		p.Statics = digestStatics(space.Modules()[0], live)
	}
	return p
}

func digest(values []any) uint64 {
	h := fnv.New64a()
	fmt.Fprint(h, values...)
	return h.Sum64()
}

// returnsAtOnce knows the calls with which a program polls.
func returnsAtOnce(call string) bool {
	return strings.HasPrefix(call, "MPI_Test") || slices.Contains([]string{"MPI_Iprobe", "MPI_Improbe", "MPI_Request_get_status", "MPI_Wtime"}, call)
}

func isPythonLibrary(file string) bool {
	return strings.Contains(file, "/lib/python") || strings.HasPrefix(file, "<frozen ")
}

// digestStatics shows the progress of a loop whose counter is in no frame.
func digestStatics(program symbols.Loaded, memory procstate.Memory) uint64 {
	h := fnv.New64a()
	for _, p := range program.Programs() {
		if p.Type == elf.PT_LOAD && p.Flags&elf.PF_W != 0 && !definesMPI(program) {
			h.Write(procstate.Read(memory, p.Vaddr+program.Bias, make([]byte, min(p.Memsz, maxStatics))))
		}
	}
	return h.Sum64()
}

// definesMPI tells a statically linked program, among whose variables are the library's counters.
func definesMPI(program symbols.Loaded) bool {
	_, _, ok := program.Symbol("P" + mpi.Init)
	return ok
}

func isUsersCode(f unwind.Frame) bool {
	return isApplication(f) && !backtrace.IsPackaged(f.Module.Path)
}

func isApplication(f unwind.Frame) bool {
	return f.Module != nil && !f.Inlined && backtrace.IsApplication(f.Module.Path, f.Function)
}
