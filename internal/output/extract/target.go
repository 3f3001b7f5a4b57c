package extract

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/backtrace"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/output/debugfiles"
	"github.com/jobcrash/jobcrash/internal/stack/corefile"
	"github.com/jobcrash/jobcrash/internal/stack/procstate"
	"github.com/jobcrash/jobcrash/internal/storage/storekey"
)

// Target is a process laid out for gdb. Its paths are relative to the folder,
// and no character in them means anything to gdb or a shell.
type Target struct {
	Root, Core string
	Program    string // "" when its file was not kept
	// Made means that the core was made from a snapshot, and holds only stacks.
	Made bool
	// Missing lists the modules that have frames and no file.
	Missing []string
	// Sources means that the folder has source files, and OnlySources that gdb must
	// not take this machine's files at the same paths.
	Sources, OnlySources bool

	thread  int    // gdb's number of the one that matters
	faultPC uint64 // of the frame under a handler's frames, or 0
}

// Rank writes what gdb needs for one rank, and reads nothing else of the job.
// The store fills in for binaries and debug files that the job lacks. For gdb to show
// the job's source files, call Sources first.
func (f *Folder) Rank(r *launch.Rank, store *debugfiles.Store) (*Target, error) {
	core, sample := f.chooseSnapshots(r)
	if core == nil && sample == nil {
		return nil, f.nothingToDebug(r)
	}
	t := &Target{Root: "root", Core: "core", Made: core == nil, Sources: len(f.sources) > 0}
	modules := modulesOf(r.Node, r.Process())
	if err := errors.Join(f.Binaries(t.Root, modules), f.borrow(t.Root, modules, store)); err != nil {
		return nil, err
	}
	f.buildFolders(t.Root, r.Node.Part)
	for _, m := range modules {
		onStack := slices.ContainsFunc(r.Stack.Frames, func(frame backtrace.Frame) bool { return frame.Module == path.Base(m.Path) })
		if onStack && m.Path != procstate.VDSO && !f.exists(below(t.Root, m.Path)) {
			t.Missing = append(t.Missing, m.Path)
		}
	}
	if err := f.program(t, "program", r.Process().Executable); err != nil {
		return nil, err
	}
	if t.Made {
		return t, f.makeCore(t, r, sample)
	}
	if err := f.Core(t.Core, core.Core); err != nil {
		return nil, err
	}
	return t, f.withCore(t.Core, func(c *corefile.Core, file *os.File) error {
		f.aim(t, c, r, core)
		return c.Relink(file)
	})
}

// chooseSnapshots returns the core to open, or else the snapshot to make one from.
func (f *Folder) chooseSnapshots(r *launch.Rank) (core, sample *archive.Snapshot) {
	for i := range r.Process().Snapshots {
		s := &r.Process().Snapshots[i]
		if f.job.Has(s.Core) {
			core = s
		}
		if s.Image > 0 && f.job.Has(r.Node.Memory) && (sample == nil || depth(r, s) <= depth(r, sample)) {
			sample = s
		}
	}
	// A core that was cut short has lost the main thread's stack, which comes last.
	if core != nil && sample != nil && depth(r, sample) < absent &&
		(depth(r, core) == absent || len(stackIn(r, core)) == 1 && len(stackIn(r, sample)) > 1) {
		return nil, sample
	}
	return core, sample
}

const absent = 1 << 30

// depth returns how many frames lie on top of the rank's innermost one in s.
func depth(r *launch.Rank, s *archive.Snapshot) int {
	for i, f := range stackIn(r, s) {
		if len(r.Stack.Frames) > 0 && backtrace.SameInstruction(f, r.Stack.Frames[0]) {
			return i
		}
	}
	return absent
}

// stackIn returns the frames that the thread that matters has in s.
func stackIn(r *launch.Rank, s *archive.Snapshot) []backtrace.Frame {
	id := chiefThread(r)
	if i := slices.IndexFunc(s.Threads, func(t archive.Thread) bool { return t.ID == id }); i >= 0 {
		return r.Node.Stack(s.Threads[i]).Frames
	}
	return nil
}

func chiefThread(r *launch.Rank) int {
	if threads := r.Threads(); len(threads) > 0 {
		return threads[0].ID
	}
	return r.PID
}

func (f *Folder) nothingToDebug(r *launch.Rank) error {
	why := "no stack of it was recorded; 'jobcrash show' says why"
	if r.Node.Ending != nil && r.Node.Ending.Reason == archive.EndingNone && r.Recorded {
		why = "its memory is stored only when the job ends; 'jobcrash snapshot -o FILE' saves that of a running job"
	}
	for _, s := range r.Process().Snapshots {
		if s.Core != "" {
			why = "its core is not here: " + f.job.Absence(s.Core)
		} else if s.Image > 0 {
			why = "its memory is not here: " + f.job.Absence(r.Node.Memory)
		}
	}
	if len(r.Stack.Frames) > 0 {
		why += "\n'jobcrash stacks' prints its stacks without it"
	}
	return fmt.Errorf("pid %d on %s cannot be debugged, as %s", r.PID, r.Host, why)
}

// program gives the executable a second name in dir, one that is safe in a command.
func (f *Folder) program(t *Target, dir, executable string) error {
	from := below(t.Root, executable)
	if executable == "" || !f.exists(from) {
		return nil
	}
	t.Program = path.Join(dir, storekey.Clean(path.Base(executable)))
	return f.alias(t.Root, from, t.Program)
}

func (f *Folder) withCore(name string, use func(*corefile.Core, *os.File) error) error {
	file, err := f.root.OpenFile(name, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	c, err := corefile.Open(file, info.Size())
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return use(c, file)
}

// aim finds the thread and the frame that matter in a captured core.
func (f *Folder) aim(t *Target, c *corefile.Core, r *launch.Rank, s *archive.Snapshot) {
	id := chiefThread(r)
	t.thread = 1 + slices.IndexFunc(s.Threads, func(t archive.Thread) bool { return t.ID == id }) // a core has its pid namespace's ids
	if at := depth(r, s); at == 0 || at == absent || !stackIn(r, s)[at-1].Trampoline {
		return
	}
	offset, _ := strconv.ParseUint(r.Stack.Frames[0].Offset, 0, 64) // package backtrace printed it
	for _, placed := range f.place(t.Root, c.Snapshot.Mappings) {
		if path.Base(placed.Path) == r.Stack.Frames[0].Module {
			t.faultPC = placed.Bias + offset
		}
	}
}
