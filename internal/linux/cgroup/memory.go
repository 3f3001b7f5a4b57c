//go:build linux

package cgroup

import (
	"os"
	"strconv"
	"strings"
)

// OOMKills counts the processes in and below a memory group that the OOM killer ended.
func (g Group) OOMKills() int {
	if g.Unified() {
		return g.counter("memory.events", "oom_kill")
	}
	// v1 counts a kill only in the victim's own group.
	kills := g.counter("memory.oom_control", "oom_kill")
	entries, _ := os.ReadDir(g.Dir())
	for _, e := range entries {
		if e.IsDir() {
			kills += g.At(e.Name()).OOMKills()
		}
	}
	return kills
}

func (g Group) counter(file, name string) int {
	text, _ := g.read(file)
	_, rest, _ := strings.Cut("\n"+text, "\n"+name+" ")
	value, _, _ := strings.Cut(rest, "\n")
	n, _ := strconv.Atoi(value)
	return n
}

// MemoryLimit returns the lowest limit on the group or above it, or 0.
func (g Group) MemoryLimit() (lowest uint64) {
	file := "memory.limit_in_bytes"
	if g.Unified() {
		file = "memory.max"
	}
	const none = 1 << 62 // v1 writes a huge number where v2 writes "max"
	for ; len(g.Path) > 1; g = g.At("..") {
		text, _ := g.read(file)
		if limit, err := strconv.ParseUint(text, 10, 64); err == nil && limit < none && (lowest == 0 || limit < lowest) {
			lowest = limit
		}
	}
	return lowest
}
