package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/jobcrash/jobcrash/internal/capture/snapshot"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
	"github.com/jobcrash/jobcrash/internal/output/fetch"
	"github.com/jobcrash/jobcrash/internal/storage/rundir"
)

func snapshotCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "snapshot [JOBID]", Short: "Show where the ranks of a running job are, and whether they move", Args: operands}
	var o snapshot.Options
	output := cmd.Flags().StringP("output", "o", "", "save an archive too, in this `file`")
	pid := cmd.Flags().Int("pid", 0, "look at the local process `N` and its descendants instead of a job")
	cmd.Flags().IntVar(&o.Samples, "samples", 3, "look `N` times, to tell stuck ranks from those that move")
	cmd.Flags().DurationVar(&o.Interval, "interval", 200*time.Millisecond, "time between samples")
	asJSON := cmd.Flags().Bool("json", false, "print JSON, as show does")
	full := cmd.Flags().Bool("full", false, "fold nothing, as show does")
	cmd.RunE = verb(func(cmd *cobra.Command, args []string, out io.Writer) (err error) {
		name, isID := slurm.ParseJobName(strings.Join(args, ""))
		switch {
		case (len(args) == 0) == (*pid == 0) || *pid < 0:
			return usageError{errors.New("snapshot needs either a JOBID or --pid")}
		case len(args) > 0 && !isID:
			return usageError{fmt.Errorf("%q is not a job id such as 123, 123_4 or 123+1", args[0])}
		case o.Samples < 1 || o.Samples > snapshot.MaxSamples || o.Interval < 0:
			return usageError{fmt.Errorf("--samples must be from 1 to %d, and --interval not negative", snapshot.MaxSamples)}
		}
		cfg, err := optionalConfig(cmd, "")
		if err != nil {
			return err
		}
		o.Capture, o.Save = cfg.Capture, *output != ""
		staging, err := rundir.Beside(cmp.Or(*output, os.TempDir()+"/jobcrash-snapshot"))
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(string(staging))) }()
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
		defer stop()
		if err := take(ctx, name, *pid, o, staging); err != nil {
			return err
		}
		if *pid == 0 {
			if err := joinEnded(ctx, cfg, name, staging); err != nil {
				return err
			}
		}
		job, err := staging.OpenAll()
		if err != nil {
			return err
		}
		defer job.Close()
		job.Name = *output
		if o.Save {
			if err := fetch.Save(ctx, job, *output); err != nil {
				return err
			}
		}
		return show(out, job, *asJSON, *full)
	})
	return cmd
}

func take(ctx context.Context, name slurm.JobName, pid int, o snapshot.Options, into rundir.Folder) error {
	if pid > 0 {
		return snapshot.Tree(ctx, pid, o, into.Put)
	}
	complaints, err := snapshot.Job(ctx, name, o, into.Put)
	if complaints != "" {
		warn("%s", strings.TrimSpace(complaints))
	}
	return err
}
