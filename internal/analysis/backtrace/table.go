package backtrace

import (
	"fmt"
	"hash/maphash"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/lists"
)

// Table holds the stacks of one part, each resolved when it is first asked for.
type Table struct {
	part   *archive.Part
	stacks []*Stack
	layers map[[2]string]Layer // by module and function
	// shared is nil once the table has met a trampoline, which decides the layer of its like in this part.
	shared *Shared
}

// Shared holds the frames of each distinct stack of a job once. Its zero value is ready, and it is safe for concurrent use.
type Shared struct{ byContent sync.Map }

// NewTable prepares a part's stacks.
func (s *Shared) NewTable(p *archive.Part) *Table {
	return &Table{part: p, stacks: make([]*Stack, len(p.Stacks)), shared: s}
}

// Stack returns the stack of a thread.
func (t *Table) Stack(thread archive.Thread) *Stack {
	if t.stacks[thread.Stack] == nil {
		t.stacks[thread.Stack] = new(*t.find(t.part.Stacks[thread.Stack]))
	}
	return t.stacks[thread.Stack]
}

func (t *Table) find(stored archive.Stack) *Stack {
	resolve := func() *Stack {
		return newStack(append([]Frame{}, lists.Map(stored.Frames, t.resolve)...), stored.Truncated)
	}
	if slices.ContainsFunc(stored.Frames, func(f archive.Frame) bool { return f.Trampoline }) {
		t.shared = nil
	}
	if t.shared == nil {
		return resolve()
	}
	key := t.sum(stored)
	s, known := t.shared.byContent.Load(key)
	if !known {
		s, _ = t.shared.byContent.LoadOrStore(key, resolve())
	}
	return s.(*Stack)
}

var seeds = sync.OnceValue(func() [2]maphash.Seed { return [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()} })

// sum stands for all that a stack is resolved from. It has 128 bits, under seeds that the job cannot know.
func (t *Table) sum(stored archive.Stack) (sum [2]uint64) {
	for i, seed := range seeds() {
		var h maphash.Hash
		h.SetSeed(seed)
		maphash.WriteComparable(&h, stored.Truncated)
		for _, f := range stored.Frames {
			if f.Module != archive.None {
				m := &t.part.Modules[f.Module]
				maphash.WriteComparable(&h, [2]string{m.Path, m.BuildID})
				f.Module = 0
			}
			maphash.WriteComparable(&h, f)
		}
		sum[i] = h.Sum64()
	}
	return sum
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
	if t.layers == nil {
		t.layers = map[[2]string]Layer{}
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
