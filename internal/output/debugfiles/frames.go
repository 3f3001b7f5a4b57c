package debugfiles

import (
	"cmp"
	"io"
	"maps"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/stack/procstate"
	"github.com/jobcrash/jobcrash/internal/stack/symbols"
	"github.com/jobcrash/jobcrash/internal/stack/unwind"
)

const parallelDownloads = 6

// Name rewrites the stacks of parts with what the store knows of their modules.
func (s *Store) Name(parts []*archive.Part) {
	if len(s.dirs) == 0 && s.servers == nil {
		return
	}
	ids := lackingLines(parts)
	files := make([]file, len(ids))
	var group errgroup.Group
	group.SetLimit(parallelDownloads)
	for i, id := range ids {
		group.Go(func() error {
			files[i] = s.find(id)
			return nil
		})
	}
	_ = group.Wait() // failures were told as warnings

	cache := s.Cache()
	defer cache.Close()
	modules := map[string]*symbols.Module{}
	for _, f := range files {
		r, err := os.Open(f.path)
		if err != nil {
			continue
		}
		defer r.Close()
		if size, err := r.Seek(0, io.SeekEnd); err == nil {
			modules[f.buildID], _ = cache.Open(f.path, r, size) // nil leaves its frames as they are
		}
	}
	for _, p := range parts {
		namePart(p, modules)
	}
}

// lackingLines returns the build ids of the modules in which some node found
// frames and no line. A module that had its DWARF still has frames without a
// line, such as _start, and no debug file would change that.
func lackingLines(parts []*archive.Part) []string {
	ids := map[string]bool{}
	for _, p := range parts {
		hasLines := map[int]bool{}
		for _, stack := range p.Stacks {
			for _, f := range stack.Frames {
				hasLines[f.Module] = hasLines[f.Module] || f.Line > 0
			}
		}
		for i, has := range hasLines {
			if !has && i != archive.None && p.Modules[i].Path != procstate.VDSO {
				ids[p.Modules[i].BuildID] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(ids))
}

func namePart(p *archive.Part, modules map[string]*symbols.Module) {
	moved := make([][]int, len(p.Stacks)) // the new index of each frame
	for i, stack := range p.Stacks {
		var frames []archive.Frame
		for j, f := range stack.Frames {
			moved[i] = append(moved[i], len(frames))
			// A call that has its inlined frames has been through DWARF already.
			if f.Module == archive.None || f.Line > 0 || f.Inlined || f.Trampoline || j > 0 && stack.Frames[j-1].Inlined {
				frames = append(frames, f)
			} else {
				frames = append(frames, nameFrame(f, modules[p.Modules[f.Module].BuildID])...)
			}
		}
		p.Stacks[i].Frames = frames
	}
	moves := false
	p.Inspect(func() {
		moves = slices.ContainsFunc(p.Processes, func(q archive.Process) bool {
			return slices.ContainsFunc(q.Snapshots, func(s archive.Snapshot) bool { return s.FaultFrame > 0 })
		})
	})
	if !moves {
		return
	}
	p.Unpack()
	for _, process := range p.Processes {
		for i := range process.Snapshots {
			if s := &process.Snapshots[i]; len(s.Threads) > 0 && s.FaultFrame > 0 && s.FaultFrame < len(moved[s.Threads[0].Stack]) {
				s.FaultFrame = moved[s.Threads[0].Stack][s.FaultFrame]
			}
		}
	}
}

// nameFrame returns f with its name and line, behind the calls inlined there.
func nameFrame(f archive.Frame, m *symbols.Module) []archive.Frame {
	var locations []symbols.Location
	if m != nil {
		locations = unwind.Locate(m, f.Offset, f.Method)
	}
	frames := slices.Repeat([]archive.Frame{f}, max(1, len(locations)))
	for i, l := range locations {
		g := &frames[i]
		g.Function, g.File, g.Line, g.Inlined = l.Function, l.File, l.Line, i < len(locations)-1
		if !g.Inlined {
			g.Function = cmp.Or(l.Function, f.Function)
		}
		if i > 0 {
			g.Skipped = 0
		}
	}
	return frames
}
