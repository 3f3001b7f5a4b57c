//go:build linux

package epilog

import (
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jobcrash/jobcrash/internal/linux/cgroup"
)

// priority is a share of the CPUs and of the disk.
type priority struct {
	nice, disk int
	weight     cgroup.Weight
}

var (
	ordinary = priority{0, 4, cgroup.Ordinary}
	lowest   = priority{19, 7, cgroup.Lowest}
	// overdue leaves a job nine tenths of a CPU that the two share. At the lowest
	// priority, a large core would not be sealed within capture.timeout.
	overdue = priority{10, 7, cgroup.Low}
	// besideJob is for what runs beside the job that it looks at, whose waiting ranks spin.
	besideJob = priority{10, 7, cgroup.Ordinary}
)

// set gives the priority to a process group that is a session of its own. What fails only stays as it was.
func (p priority) set(group int) {
	const whoGroup, bestEffort = 2, 2 << 13
	_ = unix.Setpriority(unix.PRIO_PGRP, group, p.nice)
	// Where the kernel schedules each session as a group, that has a nice value of its own.
	_ = os.WriteFile(fmt.Sprintf("/proc/%d/autogroup", group), fmt.Append(nil, p.nice), 0)
	_, _, _ = unix.Syscall(unix.SYS_IOPRIO_SET, whoGroup, uintptr(group), uintptr(bestEffort|p.disk))
	_ = cgroup.Weigh(group, p.weight)
}

// patience is the longest that evidence keeps a process with bulk at ordinary priority, and that bulk has the lowest.
const patience = time.Minute

// pacer sets a process's priority by the work that it has in hand. Bulk lowers it,
// unless there is urgent work too. The zero value sets nothing.
type pacer struct {
	mu                   sync.Mutex
	set                  func(priority)
	now                  priority
	bulkWork, urgentWork int
	bulkSince            time.Time
}

// ownPace is that of this process.
var ownPace pacer

// govern begins at ordinary priority, whatever the process has inherited.
func (p *pacer) govern(group int) {
	p.change(func() { p.set = func(to priority) { to.set(group) } })
}

// governSelf does nothing if the session is someone's shell.
func governSelf() {
	if isSessionLeader() {
		ownPace.govern(os.Getpid())
	}
}

// stop comes before the group's id can pass to another process.
func (p *pacer) stop() { p.change(func() { p.set = nil }) }

// bulk says that bulk is being packed or sent, until done is called.
func (p *pacer) bulk() (done func()) {
	p.change(func() {
		if p.bulkWork++; p.bulkWork == 1 {
			p.bulkSince = time.Now()
			time.AfterFunc(patience, func() { p.change(func() {}) })
		}
	})
	return func() { p.change(func() { p.bulkWork-- }) }
}

// urgent says that someone waits, until done is first called or limit has passed.
func (p *pacer) urgent(limit time.Duration) (done func()) {
	if limit <= 0 {
		return func() {}
	}
	p.change(func() { p.urgentWork++ })
	done = sync.OnceFunc(func() { p.change(func() { p.urgentWork-- }) })
	time.AfterFunc(limit, done)
	return done
}

// evidence says that a verdict waits for the work.
func (p *pacer) evidence() (done func()) { return p.urgent(patience) }

// holdsNode says that the hook may be waiting for the work. The next job cannot start
// meanwhile, and what the hook leaves undone may lose its files to the site's own epilog.
func (p *pacer) holdsNode(ended time.Time) (done func()) {
	return p.urgent(time.Until(ended.Add(hookTimeout)))
}

func (p *pacer) change(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
	due := lowest
	if p.bulkWork == 0 || p.urgentWork > 0 {
		due = ordinary
	} else if time.Since(p.bulkSince) >= patience {
		due = overdue
	}
	if p.set != nil && due != p.now {
		p.now = due
		p.set(due)
	}
}

func isSessionLeader() bool {
	session, _ := unix.Getsid(0)
	return session == os.Getpid()
}
