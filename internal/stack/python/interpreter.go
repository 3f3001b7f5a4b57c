package python

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/jobcrash/jobcrash/internal/stack/symbols"
)

// interpreter is CPython as one process has loaded it.
type interpreter struct {
	layout
	runtime, codeType uint64         // the addresses of _PyRuntime and PyCode_Type
	module, holder    symbols.Loaded // what has the code, and what has _PyRuntime
}

// find returns nil and no error if none of the modules is an interpreter.
func find(modules []symbols.Loaded) (*interpreter, error) {
	// The program comes first, and may hold an interpreter under any name.
	i := slices.IndexFunc(modules, func(m symbols.Loaded) bool {
		return (m == modules[0] || IsInterpreter(m.Path)) && m.Mentions(Evaluator) && defines(m, Evaluator)
	})
	if i < 0 {
		if slices.ContainsFunc(modules, func(m symbols.Loaded) bool { return IsInterpreter(m.Path) }) {
			return nil, ErrNoFile
		}
		return nil, nil
	}
	l, err := layoutOf(modules[i])
	if err != nil {
		return nil, err
	}
	in := &interpreter{layout: l, module: modules[i]}
	// A program that uses a library's variable may have been given the only copy.
	in.runtime, in.holder = address("_PyRuntime", modules[0], modules[i])
	in.codeType, _ = address("PyCode_Type", modules[0], modules[i])
	return in, nil
}

func defines(m symbols.Loaded, symbol string) bool {
	_, _, ok := m.Symbol(symbol)
	return ok
}

// address returns where the first of the modules that defines a symbol has it, or 0.
func address(symbol string, modules ...symbols.Loaded) (uint64, symbols.Loaded) {
	for _, m := range modules {
		if at, _, ok := m.Symbol(symbol); ok {
			return at + m.Bias, m
		}
	}
	return 0, symbols.Loaded{}
}

// versionOf returns the major and minor version, or 0 for one before 3.9.
func versionOf(m symbols.Loaded) uint16 {
	at, _, ok := m.Symbol("Py_Version")
	switch data := m.ReadData(at, 4); {
	case ok && len(data) == 4:
		return binary.LittleEndian.Uint16(data[2:])
	// Before 3.11, a version is told by a function that it added to the stable ABI.
	case defines(m, "PyAIter_Check"):
		return 0x030a
	case defines(m, "PyCMethod_New"):
		return 0x0309
	}
	return 0
}

func layoutOf(m symbols.Loaded) (layout, error) {
	version := versionOf(m)
	l, known := layouts[version]
	switch {
	case version == 0:
		return l, errors.New("jobcrash cannot read those of a Python older than 3.9")
	case m.Mentions("_Py_MergeZeroLocalRefcount"):
		return l, fmt.Errorf("jobcrash cannot read those of free-threaded Python %d.%d", version>>8, version&0xff)
	case !known:
		return l, fmt.Errorf("jobcrash cannot read those of Python %d.%d", version>>8, version&0xff)
	}
	return l, nil
}
