package joblog

import (
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/internal/base/signals"
)

func init() { register(systemFormats) }

// The C and C++ libraries, the loader, OpenMP, the kernel and gdb.
var systemFormats = []format{
	{source: "glibc", kind: Assertion, match: "{word}: {file}:{line}: {fn}: Assertion {`|'}{text}' failed.", signal: signals.ABRT, traits: wraps, fix: mallocAssertion},

	// These show where the damage was noticed, not where it was done.
	{source: "glibc", kind: HeapCheck, match: "*** Error in `{*}': {text}: 0x", signal: signals.ABRT, fix: heapCheck},
	{source: "glibc", kind: HeapCheck, match: "glibc detected {*}: {text}: 0x", signal: signals.ABRT, fix: heapCheck},
	{source: "glibc", kind: HeapCheck, signal: signals.ABRT, fix: heapCheck,
		match: "{free|malloc|realloc|munmap_chunk|mremap_chunk|malloc_consolidate|tcache_thread_shutdown}(): " +
			"{invalid|corrupt|double free|unaligned|memory corruption|unsorted|smallbin|largebin|mismatching|too many|chunks}"},
	{source: "glibc", kind: HeapCheck, match: "{double free or corruption (|corrupted size vs. prev_size|corrupted double-linked list}", signal: signals.ABRT, fix: heapCheck},
	{source: "glibc", kind: HeapCheck, match: "{stack smashing|buffer overflow} detected{ ***|*| :|:}", signal: signals.ABRT,
		fix: func(r *report) { r.Message = r.Message[:strings.Index(r.Message, "detected")+len("detected")] }},
	{source: "glibc", kind: HeapCheck, match: "Fatal glibc error: {text}", signal: signals.ABRT},

	{source: "libstdc++", kind: Exception, match: "terminate called after throwing an instance of '{name}'{text}", signal: signals.ABRT, traits: wraps, gap: 3,
		more: []sequel{{match: "what():{_}{text}", last: true}}, fix: exception},
	{source: "libstdc++", kind: Exception, match: "terminate called {without an active exception|recursively}", signal: signals.ABRT},
	{source: "libc++", kind: Exception, match: "terminating {with|due to} uncaught exception of type {name}: {text}", signal: signals.ABRT, fix: exception},

	{source: "loader", kind: MissingLibrary, match: "{word}: error while loading shared libraries: {name}: {text}", traits: wraps},
	{source: "loader", kind: MissingLibrary, match: "{word}: symbol lookup error: {name}: {text}"},
	{source: "loader", kind: MissingLibrary, match: "{word}: {name}: {text}' not found (required by ", fix: func(r *report) { r.Message += "' not found" }},

	// The OpenMP runtimes end the process after these.
	{source: "openmp", kind: RuntimeError, match: "^{OMP: Error #|libgomp: Thread creation failed|libgomp: Out of memory}{*}", traits: uncaught},

	{source: "kernel", kind: Signal, match: "[{pid}]: segfault at {address} ip ", signal: signals.SEGV,
		fix: func(r *report) { r.Address = "0x" + r.Address }},
	{source: "kernel", kind: OutOfMemory, match: "ut of memory: Kill{ed|} process {pid} ", fix: wholeLine},

	{source: "gdb", kind: Signal, match: "{received|terminated with} signal {SIG}, {text}", gap: 12, fix: gdbSignal,
		more: []sequel{
			{match: "^#{#}{_}<signal handler called>", fix: func(r *report) { r.Frames = r.Frames[:0] }},
			{match: "^#{#}{_}0x{id} in {fn} ({*}) at {file}:{line}", frame: true},
			{match: "^#{#}{_}0x{id} in {fn} (", frame: true},
			{match: "^#{#}{_}{fn} ({*}) at {file}:{line}", frame: true},
			{match: "^at {file}:{line}$"},
			{match: "^Thread {#} (", fix: func(r *report) { r.ended = len(r.Frames) > 0 }},
		}},
}

func heapCheck(r *report) { r.Message = strings.TrimRight(r.Message, "* ") }

// mallocAssertion is the one heap check that is written as an assertion.
func mallocAssertion(r *report) {
	if f := r.frame(); f.File == "malloc.c" {
		r.Kind = HeapCheck
	}
}

func exception(r *report) { r.Lost = lostPeer(r.Message) }

// gdbSignal leaves out the signals that only stop a program in the debugger.
func gdbSignal(r *report) {
	if !signals.IsFault(r.Signal) || r.Signal == signals.TRAP {
		r.Kind = ""
	}
}

// moduleFrame reads a frame of backtrace_symbols, which has a module and no source.
func moduleFrame(r *report) {
	if f := r.frame(); isRuntime(f.File) {
		*f = Frame{}
	} else {
		f.File = ""
	}
}

func isRuntime(module string) bool {
	name := module[strings.LastIndexByte(module, '/')+1:]
	return slices.ContainsFunc([]string{"libc.", "libc-", "libpthread", "libucs", "libstdc++", "libgcc", "libgfortran"},
		func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}
