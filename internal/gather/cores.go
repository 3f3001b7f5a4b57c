//go:build linux

package gather

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/config"
	"github.com/jobcrash/jobcrash/internal/journal"
	"github.com/jobcrash/jobcrash/internal/mpi"
	"github.com/jobcrash/jobcrash/internal/signals"
	"github.com/jobcrash/jobcrash/internal/slurm"
)

func (c *core) String() string { return fmt.Sprintf("the core of pid %d (%s)", c.PID, c.Command) }

// addCore adds the process that a core shows.
func (g *gatherer) addCore(c *core) {
	args, env := redact(g.request.Capture, c.args, c.env)
	p := archive.Process{
		PID: c.PID, Parent: c.PPID, Step: c.step.Step, Executable: c.Executable,
		Args: args, Env: g.AddEnv(env), Rank: mpi.Rank(getenv(c.env)), Modules: archive.None,
	}
	if len(c.env) == 0 && c.task != nil && c.step.Step != slurm.BatchStep {
		p.Rank = &archive.Rank{Number: c.task.Task, Size: c.step.TaskCount}
	}
	g.addSnapshot(&p, archive.SourceCore, c.Snapshot)
	if signal := c.Snapshot.Signal; signal != nil {
		p.Exit = &archive.Exit{Time: c.Snapshot.Taken, Status: archive.Status(signal.Number&0x7f | 0x80)}
	}
	if c.Missing > 0 {
		setting, cause := "", "it was killed while it was written, or the disk was full"
		if limit := c.step.CoreLimit; limit != 0 && uint64(c.dataSize())+1<<20 >= limit {
			setting, cause = "capture.core_limit", "it reached the limit of "+config.Size(limit&^1).String()
		}
		g.AddGap(setting, "%s is truncated by %s, so its stacks and environment may be incomplete: %s",
			c, config.Size(c.Missing), cause)
	}
	c.process = len(g.Processes)
	g.Processes = append(g.Processes, p)
}

// dataSize leaves out the holes, which the kernel makes of untouched pages.
func (c *core) dataSize() int64 {
	return min(c.info.Size(), c.info.Sys().(*syscall.Stat_t).Blocks*512)
}

// noteMissingCores explains each task that crashed and whose core was not found.
func (g *gatherer) noteMissingCores(cores []*core) {
	const setting = "kernel.core_pattern"
	pattern := g.Node.CorePattern
	if strings.HasPrefix(pattern, "|") || strings.HasPrefix(pattern, "@") {
		g.AddGap(setting, "any cores went to another handler (%s)", pattern)
		return
	}
	for _, s := range g.Steps {
		for _, t := range s.Tasks {
			if t.Exit == nil || slices.ContainsFunc(cores, func(c *core) bool { return c.PID == t.PID }) {
				continue
			}
			if status := t.Exit.Status; status.DumpedCore() {
				g.AddGap(setting, "the core of pid %d was not found: it was moved, or overwritten under the pattern %q",
					t.PID, pattern)
			} else if signals.IsFault(status.Signal()) {
				g.AddGap("", "pid %d wrote no core: its core limit was 0, or it could not write to its directory", t.PID)
			}
		}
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
// limit. A core does not record its limit, so a ulimit that ran after the step
// began is known only from the text of the script or the command.
func (g *gatherer) onlyForUs(c *core) bool {
	return journal.IsLentLimit(c.step.CoreLimit) &&
		!setsCoreLimit.Match(c.step.Script) && !setsCoreLimit.MatchString(strings.Join(c.step.Args, " "))
}

// remove deletes the core, unless another crash has taken its name since.
func (c *core) remove() {
	if now, err := os.Lstat(c.path); err == nil && os.SameFile(now, c.info) {
		_ = os.Remove(c.path) // the user's directory may be read-only by now; nothing is lost
	}
}
