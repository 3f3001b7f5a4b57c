//go:build linux

// Package epilog is what Slurm's Epilog runs on every node of a job. It decides
// whether the job ended abnormally, has the evidence gathered, seals it in the
// spool and uploads it.
package epilog

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"github.com/jobcrash/jobcrash/internal/capture/spool"
)

// StageVerb is the first argument with which the epilog runs its own executable
// again. A program that calls Run passes the remaining arguments to Stage.
const StageVerb = "epilog-stage"

// Stage runs the collector, a worker or the interim stage, or prints the notice for srun or salloc.
//
// Four processes share the work, and the files are numbered as it flows. The hook
// holds up the node, so it only decides. The collector, detached from Slurm, names
// and stores things as root. The worker runs as the job's user, and is the only one
// to open or parse anything that the user controls. The node's one uploader lives
// while the spool has a backlog, and finishes whatever the others could not.
//
// The recorder runs the interim stage, which does the collector's work while the job goes on.
func Stage(args []string) error {
	switch {
	case len(args) == 2 && args[0] == "collect":
		return collect(&spool.Outbox{Dir: args[1]})
	case len(args) == 1 && args[0] == "gather":
		limitWorker()
		return work(os.Stdin, os.Stdout)
	case len(args) == 1 && args[0] == "judge":
		limitWorker()
		return judge(os.Stdin, os.Stdout)
	case len(args) == 1 && args[0] == "announce":
		return announce(os.Stdin)
	case len(args) == 4 && args[0] == "interim":
		return runInterim(args[1], args[2], args[3])
	case len(args) == 6 && args[0] == "notice":
		printNotice(os.Stderr, args[1], args[2:])
		return nil
	}
	return errors.New("only the epilog runs its stages")
}

// self runs this very executable in a session of its own, even if an upgrade has
// replaced the file or the job's user cannot reach its directory.
func self(args ...string) *exec.Cmd {
	return &exec.Cmd{Path: "/proc/self/exe", Args: append([]string{"jobcrash"}, args...), Dir: "/", SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
}

func catchPanic(f func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("internal error: %v", p)
		}
	}()
	return f()
}
