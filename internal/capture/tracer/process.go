//go:build linux

package tracer

import (
	"cmp"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/jobcrash/jobcrash/internal/capture/journal"
	"github.com/jobcrash/jobcrash/internal/capture/observation"
	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
	"github.com/jobcrash/jobcrash/internal/linux/procfs"
)

const maxStrings = 2 << 20

// process is a traced process.
type process struct {
	*observation.Process
	parent  *process
	threads map[int]bool // those that have not come to their end
	// held has the threads that wait for a look at all of them, and is nil at other times.
	held map[int]resumption
	// frozen means that it has been looked at, and how it ends is of no interest.
	frozen bool
	// departure is nil unless it has been released.
	departure *departure
	program
}

// program is what an exec replaces.
type program struct {
	linksMPI bool
	last     map[int]*siginfo // the latest signal, by number
	fatal    int              // the thread that took a fault which will end the process
	handled  int
	ending   *ending
	watch    *watch // nil unless it stops at system calls
}

func readStrings(tid int, name string) []string {
	if text := procfs.Read(procfs.Path(tid, name), maxStrings); len(text) > 0 {
		return strings.Split(strings.TrimSuffix(string(text), "\x00"), "\x00")
	}
	return nil
}

func executable(tid int) string {
	name, _ := os.Readlink(procfs.Path(tid, "exe")) // "" if it has ended or is privileged
	return strings.TrimSuffix(name, " (deleted)")
}

// describe reads the process through one of its threads, and returns its address space.
func (p *process) describe(tid int) []procfs.Region {
	status, regions := procfs.ReadStatus(tid), procfs.ReadRegions(tid, "maps")
	p.Executable = cmp.Or(executable(tid), p.Executable) // it may have made itself non-dumpable
	p.Args, p.Env = readStrings(tid, "cmdline"), readStrings(tid, "environ")
	p.Dir, _ = os.Readlink(procfs.Path(tid, "cwd"))
	p.CPUs, p.PeakMemory = status.Field("Cpus_allowed_list"), uint64(status.Number("VmHWM"))<<10
	p.Limits = procfs.ReadLimits(procfs.Path(tid, "limits"))
	p.linksMPI = slices.ContainsFunc(regions, func(r procfs.Region) bool { return strings.HasPrefix(path.Base(r.Path), "libmpi") })
	return regions
}

// isKey reports whether the process tells how the job went even if it exits 0.
// The commands that a rank runs inherit its variables, and do not.
func (p *process) isKey() bool {
	if p.parent == nil || p.linksMPI || mpi.StartsRanks(p.Executable) {
		return true
	}
	return mpi.Rank(journal.Strings(p.Env).Get) != nil && mpi.StartsRanks(p.parent.Executable)
}

func newProcess(pid, parent int, start time.Time) *process {
	return &process{Process: &observation.Process{PID: pid, Parent: parent, Start: start}, threads: map[int]bool{}}
}
