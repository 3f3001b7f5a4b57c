//go:build linux && cgo

package main

import (
	"github.com/jobcrash/jobcrash/internal/capture/journal"
	"github.com/jobcrash/jobcrash/internal/linux/cgroup"
)

// memory follows the step's memory cgroup. Slurm looks at it only after the
// first task's exit, and has removed it by the time the step ends.
type memory struct {
	group     *cgroup.Group // nil if Slurm made none
	located   bool
	allocated uint64
	recorded  journal.Memory
}

func (m *memory) locate(step string, task int) {
	if !m.located {
		m.group, m.located = cgroup.StepMemory(task, step), true
	}
}

// record writes what has changed.
func (m *memory) record(w *journal.Writer) error {
	now := m.recorded
	if m.group != nil {
		// Under v1 the count falls as Slurm removes the groups of tasks.
		now.OOMKills = max(now.OOMKills, m.group.OOMKills())
		if now.MemoryLimit == 0 {
			now.MemoryLimit = m.group.MemoryLimit()
		}
	}
	if now.MemoryLimit == 0 {
		now.MemoryLimit = m.allocated
	}
	if now == m.recorded {
		return nil
	}
	m.recorded = now
	return w.Memory(now)
}
