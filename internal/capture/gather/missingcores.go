//go:build linux

package gather

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/corepattern"
	"github.com/jobcrash/jobcrash/internal/base/phrase"
	"github.com/jobcrash/jobcrash/internal/base/signals"
	"github.com/jobcrash/jobcrash/internal/capture/journal"
)

// crashedPIDs returns the processes that are known to have ended by a signal that
// makes a core, each with the reason if jobcrash kept it from writing one.
func (g *gatherer) crashedPIDs() map[int]journal.NoCore {
	pids, steps := map[int]journal.NoCore{}, map[string]journal.NoCore{}
	for _, s := range g.request.Journal.Steps {
		steps[s.Step] = s.NoCore
		for _, t := range s.Tasks {
			if t.Exit != nil && signals.IsFault(archive.Status(t.Exit.Status).Signal()) {
				pids[t.PID] = s.NoCore
			}
		}
	}
	for _, p := range g.recorded {
		if diedDumping(p) {
			pids[p.PID] = cmp.Or(p.NoCore, steps[p.Step])
		}
	}
	return pids
}

// noteMissingCores notes the processes that crashed and whose cores were not found.
func (g *gatherer) noteMissingCores(cores []*core) {
	missing := g.crashedPIDs()
	for _, c := range cores {
		delete(missing, c.pid)
	}
	for _, e := range g.request.Piped {
		delete(missing, e.PID) // it has a gap of its own
	}
	if len(missing) == 0 || g.request.Capture.StacksOnly {
		return
	}
	byReason := map[journal.NoCore][]int{}
	for _, pid := range slices.Sorted(maps.Keys(missing)) {
		byReason[missing[pid]] = append(byReason[missing[pid]], pid)
	}
	for _, why := range slices.SortedFunc(maps.Keys(byReason), func(a, b journal.NoCore) int { return byReason[a][0] - byReason[b][0] }) {
		if pids := phrase.Ranges(byReason[why], 8); why.Reason != "" {
			g.AddGap(why.Setting, "no core of pid %s was written: %s", pids, why.Reason)
		} else {
			g.noteLostCores(pids)
		}
	}
}

// noteLostCores is for cores that jobcrash did nothing to prevent.
func (g *gatherer) noteLostCores(pids string) {
	if g.source == archive.SourceTracer {
		g.AddGap("", "no core of pid %s was taken: too many processes had crashed, or it was killed at once", pids)
		return
	}
	pattern := g.Node.CorePattern
	why := fmt.Sprintf("it was overwritten under the pattern %q, moved, or never written", pattern)
	switch corepattern.KindOf(pattern) {
	case corepattern.Jobcrash:
		why = "the program was privileged or not dumpable, or was killed at once, or kernel.core_pipe_limit was reached, or the handler failed"
	case corepattern.Systemd:
		why = "systemd-coredump did not store it in time, or not for this user to read; see coredump.conf"
	case corepattern.Other:
		why = fmt.Sprintf("it went to another handler (%s)", pattern)
	}
	g.AddGap("kernel.core_pattern", "no core of pid %s was found: %s", pids, why)
}
