//go:build linux

package gather

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/base/signals"
	"github.com/jobcrash/jobcrash/internal/capture/corepipe"
	"github.com/jobcrash/jobcrash/internal/capture/journal"
	"github.com/jobcrash/jobcrash/internal/capture/observation"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
	"github.com/jobcrash/jobcrash/internal/stack/corefile"
	"github.com/jobcrash/jobcrash/internal/stack/procstate"
	"github.com/jobcrash/jobcrash/internal/stack/symbols"
	"github.com/jobcrash/jobcrash/internal/stack/unwind"
)

// core is what is remembered of a core of this job on this node, once its stacks
// are in the part.
type core struct {
	*source
	pid      int
	command  string
	step     *journal.Step
	task     *journal.Task        // if the process was a task itself
	recorded *observation.Process // if the recorder saw it die

	process, snapshot int // its indexes in the part
	signature         string
	cost, slimCost    int64
	dumped            bool // it has a signal that makes the kernel write a core
	atLimit           bool // the kernel cut it at the task's limit

	item archive.Item // "" if it is not kept
	slim bool
}

// openCore is a core while it is being read.
type openCore struct {
	*core
	*corefile.Core
	args, env []string
}

func (c *core) String() string { return fmt.Sprintf("the core of pid %d (%s)", c.pid, c.command) }

// addCore adds a core's snapshot to its process, and the process if it is new.
func (g *gatherer) addCore(c *openCore) {
	if c.process = slices.Index(g.recorded, c.recorded); c.process < 0 {
		c.process = len(g.Processes)
		g.Processes = append(g.Processes, archive.Process{
			PID: c.pid, Parent: c.PPID, Step: c.step.Step, Executable: c.Executable, Modules: archive.None,
		})
	}
	p := &g.Processes[c.process]
	if p.Env == nil {
		g.setStrings(p, c.args, c.env)
	}
	if p.Rank == nil && c.task != nil && c.step.Step != slurm.BatchStep && c.step.Step != archive.CommandStep {
		p.Rank = &archive.Rank{Number: c.task.Task, Size: c.step.TaskCount}
	}
	c.snapshot = len(p.Snapshots)
	_, space := g.addSnapshot(p, archive.SourceCore, c.Snapshot)
	p.Message = abortMessage(space, c.Snapshot.Memory)
	if signal := c.Snapshot.Signal; signal != nil {
		if p.Exit == nil {
			p.Exit = &archive.Exit{Time: c.Snapshot.Taken}
		}
		c.dumped = signals.IsFault(signal.Number) || signal.Number == signals.QUIT
		p.Exit.Status = archive.Status(signal.Number&0x7f | 0x80)
		c.signature = unwind.Thread(space, c.Snapshot, c.Snapshot.Threads[0]).Signature(signal.Number)
	}
	c.slimCost = min(c.cost, c.Slim(g.slimLimit()).Size)
	if c.piped != nil && c.piped.Slim {
		c.slimCost = c.cost
	}
	if c.Missing > 0 {
		cut := corepipe.Cut{Reason: "it was killed while it was written, or the disk was full"}
		written, limit := uint64(c.cost), c.step.CoreLimit
		if c.recorded != nil && c.recorded.NoCore.Reason != "" {
			cut = corepipe.Cut(c.recorded.NoCore)
		} else if c.systemd {
			cut.Reason += ", or it is larger than coredump.conf or the core limit allows"
		} else if c.atLimit = limit != 0 && written+1<<20 >= limit && written <= limit+1<<20; c.atLimit {
			cut = corepipe.Cut{Setting: cmp.Or(c.step.CoreLimitKey, "capture.core_limit"), Reason: "it reached the limit of " + config.Size(limit&^1).String()}
		}
		g.noteLoss(c.pid, isTruncated, &cut)
	}
}

// abortMessage returns what glibc last printed before it aborted. The job's
// output may have lost it, and does not say whose it was.
func abortMessage(space *symbols.Space, memory procstate.Memory) string {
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

// byKernel reports whether the kernel wrote a core's file. A copy that the job
// made, or what gcore wrote, is the user's.
func (g *gatherer) byKernel(c *core) bool {
	return c.dumped && g.coreFiles().Names(c.path, c.pid) && (c.recorded != nil || !g.request.Summary.Complete)
}
