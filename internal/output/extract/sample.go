package extract

import (
	"os"
	"slices"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/stack/corefile"
	"github.com/jobcrash/jobcrash/internal/stack/procstate"
	"github.com/jobcrash/jobcrash/internal/stack/symbols/elffile"
)

// makeCore writes a core from a snapshot. One taken at a handled signal has only
// that thread, so the others are as they were at the end of the process.
func (f *Folder) makeCore(t *Target, r *launch.Rank, s *archive.Snapshot) error {
	p := &corefile.Process{Arch: procstate.Arch(r.Node.Node.Arch), PID: r.PID, Args: r.Process().Args}
	if s.Signal != nil {
		p.Signal = s.Signal.Number
	}
	images := []int{s.Image}
	for _, last := range slices.Backward(r.Process().Snapshots) {
		if s.Handled && !last.Handled && last.Image > 0 {
			images = append(images, last.Image)
			break
		}
	}
	var mappings []procstate.Mapping
	seen, chief := map[int]bool{}, chiefThread(r)
	for _, n := range images {
		image, err := f.job.Image(r.Node.Memory, n)
		if err != nil {
			return err
		}
		for _, state := range image.Threads {
			thread := procstate.Thread{TID: state.ID}
			for number, value := range state.Registers {
				thread.Registers.Set(number, value)
			}
			if !seen[state.ID] && state.ID == chief {
				p.Threads = slices.Insert(p.Threads, 0, thread)
			} else if !seen[state.ID] {
				p.Threads = append(p.Threads, thread)
			}
			seen[state.ID] = true
		}
		for _, segment := range image.Segments {
			p.Memory = append(p.Memory, procstate.Segment(segment))
		}
		for _, m := range image.Mappings {
			if m.Path == procstate.VDSO {
				p.VDSO = m.Start
			}
			mappings = append(mappings, procstate.Mapping{Start: m.Start, End: m.End, Offset: m.Offset, Path: m.Path})
		}
	}
	for _, placed := range f.place(t.Root, mappings) {
		if placed.Path == r.Process().Executable {
			p.Program = &placed
		} else {
			p.Libraries = append(p.Libraries, placed)
		}
	}
	return f.write(t.Core, func(file *os.File) error { return corefile.Write(file, p) })
}

// place returns where each file that root holds was loaded.
func (f *Folder) place(root string, mappings []procstate.Mapping) (all []corefile.Placed) {
	done := map[string]bool{}
	for _, m := range mappings {
		if m.Data || done[m.Path] {
			continue
		}
		f.withELF(below(root, m.Path), func(file *elffile.File) {
			if placed, ok := corefile.Place(file, m); ok {
				all, done[m.Path] = append(all, placed), true
			}
		})
	}
	return all
}
