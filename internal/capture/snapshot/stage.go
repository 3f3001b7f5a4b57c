//go:build linux

package snapshot

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/lazy"
	"github.com/jobcrash/jobcrash/internal/capture/gather"
	"github.com/jobcrash/jobcrash/internal/capture/observation"
	"github.com/jobcrash/jobcrash/internal/linux/procfs"
	"github.com/jobcrash/jobcrash/internal/stack/procstate"
	"github.com/jobcrash/jobcrash/internal/storage/storekey"
)

// StageVerb is the first argument with which Job runs its own executable on each node.
const StageVerb = gather.SnapshotVerb

// stageArgs is the second argument, as JSON.
type stageArgs struct {
	Options
	Job archive.Job
}

var stepTitle = lazy.Regexp(`^slurmstepd: \[(\d+)\.(\w+)`)

// isStage reports whether a task belongs to another snapshot of the job.
func isStage(pid int) bool {
	args := procstate.SplitStrings(procfs.Read(procfs.Path(pid, "cmdline"), 4096))
	return len(args) > 1 && args[1] == StageVerb
}

// Stage runs on a node. The job's processes are the user's below its slurmstepds.
func Stage(ctx context.Context, text string) error {
	var o stageArgs
	if err := json.Unmarshal([]byte(text), &o); err != nil {
		return err
	}
	namespace := func(pid int, kind string) string {
		name, _ := os.Readlink(procfs.Path(pid, "ns/"+kind)) // "" for another user's
		return name
	}
	self, f, now := os.Getpid(), readProcessTable(), time.Now()
	var processes []*observation.Process
	for stepd, children := range f {
		m := stepTitle().FindSubmatch(procfs.Read(procfs.Path(stepd, "cmdline"), 256))
		if m == nil || string(m[1]) != fmt.Sprint(o.Job.ID) || string(m[2]) == os.Getenv("SLURM_STEP_ID") {
			continue
		}
		number, _ := strconv.Atoi(string(m[2])) // the batch step is the first
		for _, task := range children {
			// Where one machine runs several slurmds, each node has a host name of its own.
			elsewhere := namespace(task, "uts") != namespace(self, "uts") && namespace(task, "pid") == namespace(self, "pid")
			if procfs.ReadStatus(task).Number("Uid") == os.Getuid() && !elsewhere && !isStage(task) {
				processes = append(processes, f.tree(task, stepd, string(m[2]), now.Add(time.Duration(number)*time.Millisecond))...)
			}
		}
	}
	slices.SortFunc(processes, func(a, b *observation.Process) int { return a.PID - b.PID })
	defer fmt.Print(padding())
	return look(ctx, processes, o.Job, o.Options, sender(storekey.Clean(gather.Hostname()), os.Stdin, os.Stdout))
}
