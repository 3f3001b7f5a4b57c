// Package python reads the Python frames of a CPython process from a snapshot's
// memory, and merges them with the native ones. It needs no debug information:
// the interpreter's exported symbols lead to them, and each version's layout is a table.
package python

import (
	"errors"
	"path"
	"slices"

	"github.com/jobcrash/jobcrash/internal/base/lazy"
	"github.com/jobcrash/jobcrash/internal/stack/procstate"
	"github.com/jobcrash/jobcrash/internal/stack/symbols"
)

// Evaluator is the C function that runs Python code.
const Evaluator = "_PyEval_EvalFrameDefault"

// The reasons for missing frames, beside a version that is not known.
var (
	ErrNoMemory = errors.New("the interpreter's memory was not captured")
	ErrDamaged  = errors.New("the interpreter's memory is damaged, or was being changed")
	ErrTooMany  = errors.New("there are too many of them")
	ErrNoFile   = errors.New("the interpreter's file cannot be read or has no symbols")
	ErrNoThread = errors.New("a thread that runs Python was not found among the interpreter's")
)

// Stacks is the Python frames of a process. A nil *Stacks has none.
type Stacks struct {
	// Missing says why some or all frames could not be read, or is nil. Merge may set it.
	Missing   error
	unmatched error // why a thread that runs Python has no frames
	threads   []thread
}

// thread is a thread's state in one interpreter.
type thread struct {
	id   int // the kernel's, or 0 if the snapshot has no such thread
	runs []run
}

// run is the frames that one call of the evaluator is running, innermost first.
type run struct {
	frames []frame
	// anchor is the address of a local variable of that call, or 0 if unknown.
	anchor uint64
}

type frame struct {
	function, file string
	line           int
}

var fileName = lazy.Regexp(`^(lib)?python\d[\d.]*[a-z]*(\.so[\d.]*)?$`)

// IsInterpreter reports whether a path is named like CPython's program or library.
func IsInterpreter(file string) bool { return fileName().MatchString(path.Base(file)) }

// Read returns the Python frames of every thread of s, whose modules space holds.
// It returns nil, and reads no memory, for a process without an interpreter. The
// same memory always leads to the same reads. Symbols are looked up in files once
// for each cache, so a call with an empty Memory makes later ones quicker.
func Read(space *symbols.Space, s *procstate.Snapshot) *Stacks {
	in, err := find(space.Modules())
	if in == nil && err == nil {
		return nil
	} else if err != nil {
		return &Stacks{Missing: err}
	}
	r := newReader(s.Memory, *in)
	if slices.ContainsFunc(s.Threads, func(t procstate.Thread) bool { return t.Python != nil }) {
		return r.copied(s.Threads)
	}
	stacks := r.listed(s.Arch)
	known := map[int]bool{}
	for _, t := range s.Threads {
		known[t.TID] = true
	}
	for i := range stacks.threads {
		if t := &stacks.threads[i]; !known[t.id] {
			t.id = 0
		}
	}
	return stacks
}
