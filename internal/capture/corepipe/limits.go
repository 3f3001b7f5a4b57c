//go:build linux

package corepipe

import (
	"cmp"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/jobcrash/jobcrash/internal/base/config"
)

// Cut says why a core was not kept in full, and which setting would change that.
type Cut struct{ Setting, Reason string }

func (c *Cut) Error() string { return c.Reason }

// OverCoreLimit is the cut of a core that is too large.
func OverCoreLimit(c config.Capture) *Cut {
	return &Cut{"capture.core_limit", fmt.Sprintf("a core may have %s", c.CoreLimit)}
}

// OverNodeLimit is the cut of a core for which the job has no room left.
func OverNodeLimit(c config.Capture) *Cut {
	return &Cut{cmp.Or(c.NodeLimitKey, "capture.node_limit"), fmt.Sprintf("a job may keep %s on a node", c.NodeLimit)}
}

// OverFullCores is the cut of a core that is like enough earlier ones.
func OverFullCores(c config.Capture) *Cut {
	return &Cut{"capture.full_cores", fmt.Sprintf("a node keeps %d in full of those that crashed in one place", c.FullCores)}
}

// meter writes a core's file within the limits, and claims room as it grows.
type meter struct {
	*keeper
	file       *os.File
	size, room int64
}

func (m *meter) Write(p []byte) (int, error) {
	m.size += int64(len(p))
	if m.size > int64(m.limits.CoreLimit) {
		return 0, OverCoreLimit(m.limits)
	}
	if need := m.entry.Size + m.size; need > m.entry.Claimed {
		err := m.update(&m.entry, func(others []Entry) error {
			left := m.room - claimed(others)
			if need > left {
				return OverNodeLimit(m.limits)
			}
			m.entry.Claimed = min(2*need, left)
			return nil
		})
		if err != nil {
			return 0, err
		}
	}
	var fs unix.Statfs_t
	if err := unix.Fstatfs(int(m.file.Fd()), &fs); err != nil {
		return 0, err
	}
	// slurmd probably shares the file system, and a full one drains the node.
	// Sealing will need the core's room a second time.
	block := uint64(fs.Bsize)
	if fs.Bavail*block < min(fs.Blocks*block/10, 1<<30)+uint64(m.size)+uint64(len(p)) {
		return 0, &Cut{"spool", "the spool's file system is nearly full"}
	}
	return m.file.Write(p)
}
