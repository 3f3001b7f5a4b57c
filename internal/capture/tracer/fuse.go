//go:build linux

package tracer

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jobcrash/jobcrash/internal/linux/procfs"
)

// serverTimeout is long, since a server that stops only after it is in the very danger that its release avoids.
const serverTimeout = 30 * time.Second

// releaseServers lets go of the processes that serve FUSE file systems, before the tracer reads the files
// or the memory of p. A server that stopped during such a read would wait for the tracer, and the tracer for it.
func (t *Tracer) releaseServers(p *process, regions []procfs.Region) {
	t.stopPolling()
	known := len(p.devices)
	for _, r := range regions {
		// FUSE has no major number, and neither has an overlay above it. Shared memory shows as deleted.
		if r.Inode != 0 && r.Device>>32 == 0 && !strings.HasSuffix(r.Path, " (deleted)") && !slices.Contains(p.devices, r.Device) {
			p.devices = append(slices.Clip(p.devices), r.Device)
		}
	}
	// Files are sought below the process's root, which a runtime moves to FUSE before it has mapped any file there.
	if !procfs.SharesNamespace(procfs.Path(p.PID, ""), "mnt") {
		for _, m := range procfs.Mounts(p.PID) {
			var device uint64
			if _, err := fmt.Sscanf(m.Device, "0:%d", &device); err == nil && m.Dir == "/" && !slices.Contains(p.devices, device) {
				p.devices = append(slices.Clip(p.devices), device)
			}
		}
	}
	isNew := func(device uint64) bool { return !procfs.HasDevice(t.Files.Mounts, device) } // no traced process serves the others
	if !slices.ContainsFunc(p.devices[known:], isNew) {
		return
	}
	servers := map[*process]bool{}
	for _, pid := range t.Living() {
		if s := t.threads[pid]; s != p && !s.LinksMPI && s.ending == nil && s.held == nil && slices.Contains(procfs.OpenFiles(procfs.Path(pid, "")), "/dev/fuse") {
			t.releaseForGood(s, 0)
			servers[s] = true
		}
	}
	isServers := func(e event) bool { return servers[t.threads[e.tid]] }
	for limit := time.After(serverTimeout); slices.ContainsFunc(slices.Collect(maps.Keys(servers)), func(s *process) bool { return len(s.threads) > 0 }); {
		if i := slices.IndexFunc(t.postponed, isServers); i >= 0 {
			e := t.postponed[i]
			t.postponed = slices.Delete(t.postponed, i, i+1)
			t.handle(e)
			continue
		}
		select {
		case e, open := <-t.events:
			if !open {
				return
			}
			t.postponed = append(t.postponed, e)
		case <-limit:
			return
		}
	}
}
