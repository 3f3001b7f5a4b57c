//go:build linux

package cgroup

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jobcrash/jobcrash/internal/linux/procfs"
)

// Make creates the group, with no limits of its own.
func (g Group) Make() error {
	if err := os.Mkdir(g.Dir(), 0o755); err != nil {
		return err
	}
	if g.Unified() && g.At("..").ChildTakesThreads() {
		_ = g.write("cgroup.type", "threaded") // Add works either way
	}
	return nil
}

// ChildTakesThreads reports whether a thread can Enter a new child of the group, and change nothing else by that.
func (g Group) ChildTakesThreads() bool {
	if !g.Unified() {
		return slices.Equal(g.Controllers, []string{"perf_event"})
	}
	// The child must be threaded. That would change any parent but the true root, the one group that has no type.
	_, err := g.read("cgroup.type")
	return errors.Is(err, fs.ErrNotExist)
}

// Add moves a process into the group. From Linux 6.0 that waits for an RCU grace period.
func (g Group) Add(pid int) error {
	defer keepCPUs(procfs.Threads(pid)...)()
	return g.write("cgroup.procs", strconv.Itoa(pid))
}

// Enter moves the calling thread into the group, which needs no grace period.
// Under v2 it fails unless the group is threaded.
func (g Group) Enter() error {
	defer keepCPUs(unix.Gettid())()
	return g.write(g.threadsFile(), "0")
}

// keepCPUs returns what gives threads back the CPUs that they may use now. Before
// Linux 6.2, a move to another cpuset undoes whatever a thread was bound to.
func keepCPUs(tids ...int) (restore func()) {
	before := map[int]unix.CPUSet{}
	for _, tid := range tids {
		var cpus unix.CPUSet
		if unix.SchedGetaffinity(tid, &cpus) == nil {
			before[tid] = cpus
		}
	}
	return func() {
		for tid, cpus := range before {
			var now unix.CPUSet
			if unix.SchedGetaffinity(tid, &now) == nil && now != cpus {
				_ = unix.SchedSetaffinity(tid, &cpus) // the new cpuset may have none of them
			}
		}
	}
}

func (g Group) threadsFile() string {
	if g.Unified() {
		return "cgroup.threads"
	}
	return "tasks"
}

// Remove hands whatever is left in the group back to its parent, and removes it.
func (g Group) Remove() (err error) {
	for pause := time.Millisecond; pause < time.Second; pause *= 2 {
		if err = os.Remove(g.Dir()); err == nil || errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		threads, _ := g.read(g.threadsFile())
		var tids []int
		for text := range strings.FieldsSeq(threads) {
			if tid, _ := strconv.Atoi(text); tid > 0 { // 0 is one in another PID namespace
				tids = append(tids, tid)
			}
		}
		restore := keepCPUs(tids...)
		for _, tid := range tids {
			_ = g.At("..").write("cgroup.procs", strconv.Itoa(tid)) // it may have ended
		}
		restore()
		time.Sleep(pause)
	}
	return err
}
