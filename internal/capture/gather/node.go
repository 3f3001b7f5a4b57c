//go:build linux

package gather

import (
	"cmp"
	"os"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

// readProc returns "" for a fact that this kernel does not offer.
func readProc(name string) string {
	data, _ := os.ReadFile("/proc/" + name)
	return strings.TrimSuffix(string(data), "\n")
}

// field returns the first value of key in lines such as "key : value".
func field(text, separator, key string) string {
	for line := range strings.Lines(text) {
		if name, value, _ := strings.Cut(line, separator); strings.TrimSpace(name) == key {
			return strings.Trim(value, " \t\n\"")
		}
	}
	return ""
}

func (g *gatherer) describeNode() {
	n := &g.Node
	n.Arch = runtime.GOARCH
	n.Hostname, n.Kernel = readProc("sys/kernel/hostname"), readProc("sys/kernel/osrelease")
	release, _ := os.ReadFile("/etc/os-release")
	n.OS = field(string(release), "=", "PRETTY_NAME")

	cpus := readProc("cpuinfo")
	n.CPUs = strings.Count("\n"+cpus, "\nprocessor")
	n.CPUFlags = cmp.Or(field(cpus, ":", "flags"), field(cpus, ":", "Features"))
	n.CPU = field(cpus, ":", "model name")
	if part := field(cpus, ":", "CPU part"); n.CPU == "" && part != "" {
		n.CPU = "implementer " + field(cpus, ":", "CPU implementer") + ", part " + part
	}
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) == nil {
		n.Memory = info.Totalram * uint64(info.Unit)
	}
}
