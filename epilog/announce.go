//go:build linux

package epilog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"syscall"

	"golang.org/x/term"

	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/capture/journal"
	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
	"github.com/jobcrash/jobcrash/internal/linux/procfs"
)

// announcement is a line for the output of a running job. It goes to the standard error of one of the job's
// processes, since Slurm or a launcher carries that to the job's output file or terminal from any node.
type announcement struct {
	Line string
	PIDs []int // to try, in this order
}

// outputHolders lists first the script, which has the job's own output, and then the step that is stuck.
// Some launchers' proxies discard their own errors, so their ranks come before them.
func outputHolders(job journal.Job, stuck judgement) []int {
	var script, step, rest []int
	for _, s := range job.Steps {
		list := &rest
		if s.Step == slurm.BatchStep {
			list = &script
		} else if s.Step == stuck.Step && len(s.Args) > 0 && !mpi.IsProxy(s.Args[0]) {
			list = &step
		}
		for _, t := range lists.Where(s.Tasks, journal.Task.IsRunning) {
			*list = append(*list, t.PID)
		}
	}
	return slices.Concat(script, step, stuck.RanksHere, rest)
}

func runAnnouncer(ctx context.Context, user *syscall.Credential, a announcement) error {
	if err := ask(ctx, user, "announce", a, nil); err != nil {
		return fmt.Errorf("adding a line to the job's output: %w", err)
	}
	return nil
}

// announce is the worker process.
func announce(in io.Reader) error {
	var a announcement
	if err := json.NewDecoder(in).Decode(&a); err != nil {
		return err
	}
	err := errors.New("no task is running")
	for _, pid := range a.PIDs {
		if err = appendLine(procfs.Path(pid, "fd/2"), a.Line); err == nil {
			break
		}
	}
	return err
}

func appendLine(path, line string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	switch {
	case err != nil:
		return err
	case info.Mode()&os.ModeDevice != 0 && !term.IsTerminal(int(f.Fd())):
		return errors.New("its standard error is discarded")
	case info.Mode().IsRegular() && !endsLine(path, info.Size()):
		line = "\n" + line
	}
	_, err = f.WriteString(line)
	return err
}

func endsLine(path string, size int64) bool {
	last := []byte{'\n'}
	if f, err := os.Open(path); err == nil {
		defer f.Close()
		_, _ = f.ReadAt(last, size-1) // an empty file has none
	}
	return last[0] == '\n'
}
