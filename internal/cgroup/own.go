//go:build linux

package cgroup

import (
	"errors"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"time"
)

// Make creates the group, with no limits of its own.
func (g Group) Make() error {
	if err := os.Mkdir(g.Dir(), 0o755); err != nil {
		return err
	}
	// Enter needs a threaded group. Any parent but the true root, the one group
	// that has no type, would be changed by having one.
	if _, err := g.At("..").read("cgroup.type"); g.Unified() && errors.Is(err, fs.ErrNotExist) {
		_ = g.write("cgroup.type", "threaded") // Add works either way
	}
	return nil
}

// Add moves a process into the group. From Linux 6.0 that waits for an RCU grace period.
func (g Group) Add(pid int) error { return g.write("cgroup.procs", strconv.Itoa(pid)) }

// Enter moves the calling thread into the group, which needs no grace period.
// Under v2 it fails unless the group is threaded.
func (g Group) Enter() error { return g.write(g.threadsFile(), "0") }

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
		for tid := range strings.FieldsSeq(threads) {
			_ = g.At("..").write("cgroup.procs", tid) // it may have ended
		}
		time.Sleep(pause)
	}
	return err
}
