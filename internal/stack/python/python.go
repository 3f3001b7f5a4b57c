// Package python reads the Python frames of a CPython process from a snapshot's
// memory, and merges them with the native ones. It needs no debug information:
// the interpreter's exported symbols lead to them, and each version's layout is a table.
package python

import (
	"encoding/binary"
	"errors"
	"fmt"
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
)

// Stacks is the Python frames of a process. A nil *Stacks has none.
type Stacks struct {
	// Missing says why some or all frames could not be read, or is nil.
	Missing error
	threads []thread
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
	modules := space.Modules()
	// The program comes first, and may hold an interpreter under any name.
	i := slices.IndexFunc(modules, func(m symbols.Loaded) bool {
		return (m == modules[0] || IsInterpreter(m.Path)) && m.Mentions(Evaluator) && address(Evaluator, m) != 0
	})
	if i < 0 {
		if slices.ContainsFunc(modules, func(m symbols.Loaded) bool { return IsInterpreter(m.Path) }) {
			return &Stacks{Missing: ErrNoFile}
		}
		return nil
	}
	l, err := layoutOf(modules[i])
	if err != nil {
		return &Stacks{Missing: err}
	}
	// A program that uses a library's variable may have been given the only copy.
	runtime, codeType := address("_PyRuntime", modules[0], modules[i]), address("PyCode_Type", modules[0], modules[i])
	stacks := newReader(s.Memory, l, codeType).stacks(runtime)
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

// address returns where the first of the modules that defines a symbol has it, or 0.
func address(symbol string, modules ...symbols.Loaded) uint64 {
	for _, m := range modules {
		if at, _, ok := m.Symbol(symbol); ok {
			return at + m.Bias
		}
	}
	return 0
}

func layoutOf(m symbols.Loaded) (layout, error) {
	at, _, ok := m.Symbol("Py_Version")
	data := m.ReadData(at, 4)
	if !ok || len(data) < 4 {
		return layout{}, errors.New("jobcrash cannot read those of a Python older than 3.11")
	}
	version := binary.LittleEndian.Uint16(data[2:])
	l, known := layouts[version]
	switch {
	case m.Mentions("_Py_MergeZeroLocalRefcount"):
		return l, fmt.Errorf("jobcrash cannot read those of free-threaded Python %d.%d", data[3], data[2])
	case !known:
		return l, fmt.Errorf("jobcrash cannot read those of Python %d.%d", data[3], data[2])
	}
	return l, nil
}
