package doctor

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"syscall"

	"github.com/jobcrash/jobcrash/internal/linux/cgroup"
	"github.com/jobcrash/jobcrash/internal/linux/ledger"
	"github.com/jobcrash/jobcrash/internal/linux/perf"
)

const withoutRecorder = "or set recorder.enabled = false, and have stacks only from cores"

func perfGroup() (cgroup.Group, error) {
	mounts, err := cgroup.ReadMounts()
	if err != nil {
		return cgroup.Group{}, err
	}
	groups, err := mounts.Of(os.Getpid())
	g, ok := groups.With("perf_event")
	if err == nil && !ok {
		err = errors.New("no cgroup hierarchy with the perf_event controller is mounted")
	}
	return g, err
}

func checkCgroups(_ context.Context, n *node) Result {
	if !n.config.Recorder.Enabled {
		return say(Skip, "recorder.enabled is false")
	}
	g, err := perfGroup()
	if err != nil {
		return say(Fail, "%v", err).fix("mount cgroup2, or the perf_event controller of cgroup v1; %s", withoutRecorder)
	}
	if g.Unified() {
		return say(Pass, "perf events go by cgroup v2, at %s", g.Mount)
	}
	return say(Pass, "perf events go by cgroup v1, at %s", g.Mount)
}

// checkPerfEvents opens the recorder's own events, on an empty cgroup so that
// they see nobody.
func checkPerfEvents(_ context.Context, n *node) Result {
	parent, err := perfGroup()
	if !n.config.Recorder.Enabled || err != nil {
		return say(Skip, "needs the recorder and its cgroups")
	}
	empty := parent.At("jobcrash-doctor." + rand.Text()[:8])
	if err := empty.Make(); err != nil {
		return say(Fail, "cannot make a cgroup: %v", err).fix("mount %s for writing; %s", parent.Mount, withoutRecorder)
	}
	err = errors.Join(watch(empty), empty.Remove())
	switch {
	case err == nil:
		return say(Pass, "the kernel accepts the recorder's events")
	case errors.Is(err, os.ErrPermission):
		return say(Fail, "%v", err).fix("let slurmd keep CAP_SYS_ADMIN, and allow perf_event_open and tracefs in any seccomp, SELinux or lockdown policy; %s", withoutRecorder)
	case errors.Is(err, syscall.ENOENT) && parent.Unified():
		return say(Fail, "%v", err).fix("enable some controller in %s/cgroup.subtree_control, and use a kernel with tracepoints; %s", parent.Mount, withoutRecorder)
	}
	return say(Fail, "%v", err).fix("use a kernel with CONFIG_CGROUP_PERF and CONFIG_EVENT_TRACING; %s", withoutRecorder)
}

func watch(g cgroup.Group) error {
	cpus, err := cgroup.OnlineCPUs()
	if err != nil {
		return err
	}
	account, err := ledger.Open(g.Dir(), ledger.Rings, 0, 0) // apart from the jobs' allowance
	if err != nil {
		return err
	}
	defer account.Close()
	session, err := perf.Open(account, len(cpus))
	if err != nil {
		return err
	}
	events, err := session.Watch(g.Dir(), cpus[:min(1, len(cpus))])
	events.Close()
	return err
}
