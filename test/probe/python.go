package probe

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cilium/ebpf"

	"github.com/jobcrash/jobcrash/internal/linux/pythonprobe"
	"github.com/jobcrash/jobcrash/test/lab"
)

// AwaitPython waits until a recorder has told the kernel where a process has its Python frames.
// That takes some milliseconds after the process starts, and far longer on a busy machine.
func AwaitPython(l *lab.T, pid int) {
	l.Await(fmt.Sprint("the recorder to follow the Python of pid ", pid), func() bool {
		program := pythonprobe.ReadProgram(fmt.Sprint("/proc/", pid))
		for _, node := range lab.Nodes {
			for _, p := range l.Processes(node) {
				if slices.Contains(p.Args, "record") && holds(p.PID, program) {
					return true
				}
			}
		}
		return false
	})
}

// holds reports whether one of a process's BPF maps has a key.
func holds(pid int, program pythonprobe.Program) bool {
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fdinfo/*", pid)) // the pattern is sound
	return slices.ContainsFunc(descriptors, func(path string) bool {
		info, _ := os.ReadFile(path) // it may have been closed
		_, text, _ := strings.Cut(string(info), "\nmap_id:")
		var id ebpf.MapID
		if _, err := fmt.Sscan(text, &id); err != nil {
			return false
		}
		m, err := ebpf.NewMapFromID(id)
		if err != nil {
			return false
		}
		defer m.Close()
		value, err := m.LookupBytes(program) // other maps have keys of other sizes
		return err == nil && value != nil
	})
}
