package triage

import (
	"fmt"
	"path"

	"github.com/jobcrash/jobcrash/archive"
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
	// FromOutput means that it is known only from a traceback that the rank printed.
	Python     bool `json:"python,omitempty"`
	FromOutput bool `json:"from_output,omitempty"`

	Trampoline bool  `json:"-"`
	Layer      Layer `json:"-"`
}

func resolve(p *archive.Part, stack int) []Frame {
	frames := make([]Frame, len(p.Stacks[stack].Frames))
	for i, f := range p.Stacks[stack].Frames {
		frames[i] = Frame{
			Function: f.Function, Line: f.Line, Offset: fmt.Sprintf("%#x", f.Offset), Path: f.File,
			Inlined: f.Inlined, Skipped: f.Skipped, Trampoline: f.Trampoline, Python: f.Python,
		}
		if f.Python {
			frames[i].Offset = ""
		}
		if f.File != "" {
			frames[i].File = path.Base(f.File)
		}
		if f.Module != archive.None {
			m := &p.Modules[f.Module]
			frames[i].Module, frames[i].BuildID = path.Base(m.Path), m.BuildID
		}
	}
	return frames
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

// Place returns the source line or, without one, the module of a named function.
func (f Frame) Place() string {
	switch {
	case f.File != "" && f.Line > 0:
		return fmt.Sprintf("%s:%d", f.File, f.Line)
	case f.Python:
		return f.File
	case f.Function != "":
		return f.Module
	}
	return ""
}

func (f Frame) String() string {
	if place := f.Place(); place != "" {
		return f.Name() + " (" + place + ")"
	}
	return f.Name()
}

func sameInstruction(f, g Frame) bool { return f.Offset == g.Offset && f.Module == g.Module }
