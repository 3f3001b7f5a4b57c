//go:build linux

package epilog

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/base/kinds"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/base/signals"
	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
	"github.com/jobcrash/jobcrash/internal/hpc/shell"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
	"github.com/jobcrash/jobcrash/internal/linux/procfs"
)

// clientExit is what the plugin knows of salloc, or of an interactive srun, that is about to exit with an error.
type clientExit struct {
	job, command string
	status       int
	isStep       bool // its allocation goes on, and is archived only when it ends
}

// printNotice is the stage that srun and salloc run, as the user. Like the epilog's own notice, it never fails.
func printNotice(w io.Writer, configPath string, args []string) {
	status, _ := strconv.Atoi(args[1])
	exit := clientExit{job: args[0], status: status, isStep: args[2] == "step", command: args[3]}
	// Only one of salloc and the srun that its launcher starts may print.
	if isSalloc := args[2] == "allocation"; isSalloc != sallocRanLauncher() {
		return
	}
	if cfg, err := config.Load(configPath); err != nil || config.IsOff(configPath) || !exit.isArchived(cfg) {
		return
	}
	first := ""
	if exit.isStep {
		first = "end the allocation and "
	}
	fmt.Fprintf(w, "jobcrash: to see why this job failed, %srun: jobcrash show %s\n", first, exit.job)
}

// sallocRanLauncher reports whether this process descends from a salloc whose arguments name an MPI launcher. srun prints
// the notice itself, and any other command fails on the submitting host, where nothing is recorded.
func sallocRanLauncher() bool {
	for pid := os.Getppid(); pid > 1; pid = procfs.ReadStatus(pid).Number("PPid") {
		if string(procfs.Read(procfs.Path(pid, "comm"), 16)) == "salloc\n" {
			arguments := procfs.Read(procfs.Path(pid, "cmdline"), 1<<16)
			launcher := lists.Find(strings.Split(string(arguments), "\x00"), mpi.IsLauncher)
			return launcher != "" && !mpi.IsSrun(launcher)
		}
	}
	return false
}

// isArchived guesses what the nodes will decide. Of the verdict it knows only the exit status, and what Slurm says.
func (e clientExit) isArchived(cfg *config.Config) bool {
	user := cmp.Or(os.Getenv("SLURM_JOB_USER"), os.Getenv("USER"))
	if !cfg.Capture.Notice || !cfg.Jobs.Include(os.Getenv("SLURM_JOB_PARTITION"), os.Getenv("SLURM_JOB_ACCOUNT"), user, uint32(os.Getuid())) {
		return false
	}
	if e.status == 128+signals.INT {
		return false // the user has pressed Ctrl-C
	}
	possible := []string{kinds.Exit}
	if signal := e.status - 128; signals.IsFault(signal) {
		possible = []string{kinds.Signal}
	} else if signal == signals.KILL || signals.TellsToEnd(signal) {
		possible = []string{kinds.Cancelled, kinds.Timeout}
	}
	isIgnored := func(kind string) bool { return slices.Contains(cfg.Capture.Ignore, kind) }
	isAnswer := e.isStep && shell.IsAnswer(e.command, e.status)
	return !isAnswer && !slices.ContainsFunc(possible, isIgnored) && (!isIgnored(kinds.Preemption) || !e.wasPreempted())
}

// wasPreempted asks Slurm, since a preempted program may end with any status.
func (e clientExit) wasPreempted() bool {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	records, _ := slurm.ShowJob(ctx, e.job) // with no answer, the notice is printed
	return slices.ContainsFunc(records, slurm.JobRecord.WasPreempted)
}
