//go:build linux

package epilog

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// yieldLater gives a process group the lowest share of CPU and disk, from the
// moment when the hook lets the next job onto the node. It returns what calls that off.
func yieldLater(group int, ended time.Time) (stop func() bool) {
	const lowestNice, whoGroup, bestEffortLowest = 19, 2, 2<<13 | 7
	return time.AfterFunc(time.Until(ended.Add(patience)), func() {
		// Without them the work is only less polite.
		_ = unix.Setpriority(unix.PRIO_PGRP, group, lowestNice)
		// Where the kernel schedules each session as a group, that has a nice value of its own.
		_ = os.WriteFile(fmt.Sprintf("/proc/%d/autogroup", group), fmt.Append(nil, lowestNice), 0)
		_, _, _ = unix.Syscall(unix.SYS_IOPRIO_SET, whoGroup, uintptr(group), bestEffortLowest)
	}).Stop
}
