//go:build linux

package gather

import (
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/config"
	"github.com/jobcrash/jobcrash/internal/journal"
	"github.com/jobcrash/jobcrash/internal/signals"
	"github.com/jobcrash/jobcrash/internal/slurm"
	"github.com/jobcrash/jobcrash/internal/snapshot"
	"github.com/jobcrash/jobcrash/internal/symbols"
	"github.com/jobcrash/jobcrash/internal/triage"
)

func (c *core) String() string { return fmt.Sprintf("the core of pid %d (%s)", c.PID, c.Command) }

// addCore adds a core's snapshot to its process, and the process if it is new.
func (g *gatherer) addCore(c *core) {
	if c.process = slices.Index(g.recorded, c.recorded); c.process < 0 {
		c.process = len(g.Processes)
		g.Processes = append(g.Processes, archive.Process{
			PID: c.PID, Parent: c.PPID, Step: c.step.Step, Executable: c.Executable, Modules: archive.None,
		})
	}
	p := &g.Processes[c.process]
	if p.Env == nil {
		g.setStrings(p, c.args, c.env)
	}
	if p.Rank == nil && c.task != nil && c.step.Step != slurm.BatchStep {
		p.Rank = &archive.Rank{Number: c.task.Task, Size: c.step.TaskCount}
	}
	_, space := g.addSnapshot(p, archive.SourceCore, c.Snapshot)
	p.Message = abortMessage(space, c.Snapshot.Memory)
	if signal := c.Snapshot.Signal; signal != nil {
		if p.Exit == nil {
			p.Exit = &archive.Exit{Time: c.Snapshot.Taken}
		}
		p.Exit.Status = archive.Status(signal.Number&0x7f | 0x80)
	}
	if c.Missing > 0 {
		setting, cause := "", "it was killed while it was written, or the disk was full"
		if limit := c.step.CoreLimit; limit != 0 && uint64(c.dataSize())+1<<20 >= limit {
			setting, cause = "capture.core_limit", "it reached the limit of "+config.Size(limit&^1).String()
		}
		g.AddGap(setting, "%s is truncated by %s, so its stacks and environment may be incomplete: %s",
			c, config.Size(c.Missing), cause)
	}
}

// abortMessage returns what glibc last printed before it aborted. The job's
// output may have lost it, and does not say whose it was.
func abortMessage(space *symbols.Space, memory snapshot.Memory) string {
	for _, m := range space.Modules() {
		if !strings.HasPrefix(path.Base(m.Path), "libc.so") {
			continue
		}
		var pointer [8]byte
		address, _, ok := m.Symbol("__abort_msg")
		if !ok || memory.ReadMemory(address+m.Bias, pointer[:]) < len(pointer) {
			continue
		}
		const sizeField = 4
		text := make([]byte, 1024)
		text = text[:memory.ReadMemory(binary.LittleEndian.Uint64(pointer[:])+sizeField, text)]
		return strings.TrimSpace(unix.ByteSliceToString(text))
	}
	return ""
}

// dataSize leaves out the holes, which the kernel makes of untouched pages.
func (c *core) dataSize() int64 {
	return min(c.info.Size(), c.info.Sys().(*syscall.Stat_t).Blocks*512)
}

// noteMissingCores notes the processes that crashed and whose cores were not found.
func (g *gatherer) noteMissingCores(cores []*core) {
	const setting = "kernel.core_pattern"
	pattern := g.Node.CorePattern
	if strings.HasPrefix(pattern, "|") || strings.HasPrefix(pattern, "@") {
		g.AddGap(setting, "any cores went to another handler (%s)", pattern)
		return
	}
	missing := map[int]bool{}
	for _, s := range g.Steps {
		for _, t := range s.Tasks {
			missing[t.PID] = t.Exit != nil && signals.IsFault(t.Exit.Status.Signal())
		}
	}
	for _, p := range g.recorded {
		missing[p.PID] = missing[p.PID] || diedDumping(p)
	}
	for _, c := range cores {
		missing[c.PID] = false
	}
	maps.DeleteFunc(missing, func(_ int, isMissing bool) bool { return !isMissing })
	if len(missing) > 0 {
		g.AddGap(setting, "no core of pid %s was found: it was overwritten under the pattern %q, moved, or never written",
			triage.Ranges(slices.Sorted(maps.Keys(missing)), 8), pattern)
	}
}

func (g *gatherer) planCores(cores []*core) {
	kept := 0
	for _, c := range cores {
		if g.reserve(c.String(), c.dataSize()) {
			c.item = archive.CoreItem(g.ID, kept)
			kept++
			snapshots := g.Processes[c.process].Snapshots
			snapshots[len(snapshots)-1].Core = c.item
		}
	}
}

func (g *gatherer) sendCores(cores []*core, sink Sink) (err error) {
	for _, c := range cores {
		done := true // with a core beyond the limit, whose stacks are sealed
		if c.item != "" {
			content := io.NewSectionReader(c.file, 0, c.info.Size())
			if done, err = sink.Bulk(Bulk{Item: c.item, What: c.String(), Content: content}); err != nil {
				return err
			}
		}
		if done && g.onlyForUs(c) {
			c.remove()
		}
		c.file.Close()
	}
	return nil
}

// setsCoreLimit matches the shell commands that ask for cores.
var setsCoreLimit = regexp.MustCompile(
	`(?m)^[^#\n]*(\bulimit\s[^;&|#\n]*-[SH]*c[SH]*\s*["']?(unlimited|hard|[1-9$])|\b(un)?limit\s+core|\bprlimit\s[^;&|#\n]*(--core|-c))`)

// onlyForUs reports whether the core exists only because the plugin raised the
// limit. A core does not record its limit, so unless the recorder read it, a
// ulimit is known only from the text of the script or the command.
func (g *gatherer) onlyForUs(c *core) bool {
	if c.recorded != nil {
		for _, l := range c.recorded.Limits {
			if l.Name == "core" {
				return journal.IsLentLimit(l.Soft)
			}
		}
	}
	return journal.IsLentLimit(c.step.CoreLimit) &&
		!setsCoreLimit.Match(c.step.Script) && !setsCoreLimit.MatchString(strings.Join(c.step.Args, " "))
}

// remove deletes the core, unless another crash has taken its name since.
func (c *core) remove() {
	if now, err := os.Lstat(c.path); err == nil && os.SameFile(now, c.info) {
		_ = os.Remove(c.path) // the user's directory may be read-only by now; nothing is lost
	}
}
