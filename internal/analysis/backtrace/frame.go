package backtrace

import (
	"fmt"
)

// Frame is one call, with its module resolved.
type Frame struct {
	Function string `json:"function"`
	File     string `json:"file"` // without its directory
	Line     int    `json:"line"`
	Module   string `json:"module"` // without its directory
	Offset   string `json:"offset"` // hexadecimal, since it may not fit a JSON number
	BuildID  string `json:"build_id,omitempty"`
	Path     string `json:"path,omitempty"` // File as it was compiled
	Inlined  bool   `json:"inlined,omitempty"`
	Skipped  int    `json:"skipped,omitempty"`
	// Python marks a call of a Python function, which has no module or offset.
	// FromOutput means that it is known only from what the rank printed.
	Python     bool `json:"python,omitempty"`
	FromOutput bool `json:"from_output,omitempty"`

	Trampoline bool  `json:"-"`
	Layer      Layer `json:"-"`
}

// Name returns the function or, without one, the place in the module.
func (f Frame) Name() string {
	switch {
	case f.Function != "":
		return f.Function
	case f.Module != "":
		return f.Module + "+" + f.Offset
	}
	return f.Offset
}

// Label is Name, and also tells the frames that are no ordinary call.
func (f Frame) Label() string {
	if f.Trampoline {
		return "<signal handler called>"
	} else if f.Inlined {
		return f.Name() + " [inlined]"
	}
	return f.Name()
}

// Place returns the source line or, without one, the module of a named function.
func (f Frame) Place() string {
	switch {
	case f.File != "" && f.Line > 0:
		return fmt.Sprintf("%s:%d", f.File, f.Line)
	case f.Python, f.FromOutput:
		return f.File
	case f.Function != "":
		return f.Module
	}
	return ""
}

func (f Frame) String() string {
	if place := f.Place(); place != "" && f.Name() == "" {
		return place
	} else if place != "" {
		return f.Name() + " (" + place + ")"
	}
	return f.Name()
}

// SameInstruction reports whether two frames are at one address of one module.
func SameInstruction(f, g Frame) bool { return f.Offset == g.Offset && f.Module == g.Module }
