package backtrace

import (
	"fmt"
	"path"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/lists"
)

// Table holds the stacks of one part, each resolved when it is first asked for.
type Table struct {
	part   *archive.Part
	stacks []*Stack
	layers map[[2]string]Layer // by module and function
}

// NewTable prepares a part's stacks.
func NewTable(p *archive.Part) *Table {
	return &Table{p, make([]*Stack, len(p.Stacks)), map[[2]string]Layer{}}
}

// Stack returns the stack of a thread.
func (t *Table) Stack(thread archive.Thread) *Stack {
	if t.stacks[thread.Stack] == nil {
		stored := t.part.Stacks[thread.Stack]
		t.stacks[thread.Stack] = newStack(append([]Frame{}, lists.Map(stored.Frames, t.resolve)...), stored.Truncated)
	}
	return t.stacks[thread.Stack]
}

func (t *Table) resolve(stored archive.Frame) Frame {
	f := Frame{
		Function: stored.Function, Line: stored.Line, Path: stored.File,
		Inlined: stored.Inlined, Skipped: stored.Skipped, Trampoline: stored.Trampoline, Python: stored.Python,
	}
	if f.Path != "" {
		f.File = path.Base(f.Path)
	}
	if f.Python {
		return f // the application's, even if it is named like a function of the system
	}
	f.Offset = fmt.Sprintf("%#x", stored.Offset)
	key := [2]string{"", f.Function}
	if stored.Module != archive.None {
		m := &t.part.Modules[stored.Module]
		key[0], f.Module, f.BuildID = m.Path, path.Base(m.Path), m.BuildID
	}
	layer, ok := t.layers[key]
	if !ok || f.Trampoline {
		layer = layerOf(&f, key[0])
		t.layers[key] = layer
	}
	if f.Layer = layer; strings.HasPrefix(f.Path, "/usr/include/") && layer == Application {
		f.Layer = System
	}
	return f
}
