package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/base/config"
	runner "github.com/jobcrash/jobcrash/internal/capture/run"
	"github.com/jobcrash/jobcrash/internal/hpc/shell"
	"github.com/jobcrash/jobcrash/internal/output/render"
	"github.com/jobcrash/jobcrash/internal/storage/jobdata"
)

// configuredStore is the value of --store without one.
const configuredStore = "configured"

func runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "run [flags] -- COMMAND...", Short: "Run a command and capture its failure, with no plugin or administrator",
		Example: "  jobcrash run -- mpiexec -n 8 ./app             # on one node\n" +
			"  mpiexec -n 512 jobcrash run -o DIR -- ./app    # on many",
		DisableFlagsInUseLine: true,
	}
	var o runner.Options
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringVarP(&o.Output, "output", "o", "", "write to this `file`, or under a launcher into this folder")
	flags.DurationVar(&o.Timeout, "timeout", 0, "after this long, take all stacks, end the command and exit 124")
	repeat := flags.Uint("repeat", 1, "run up to `N` times, until the first failure")
	location := flags.String("store", "", "upload a failure too: to the configured store, or with --store=`URL` to that")
	flags.Lookup("store").NoOptDefVal = configuredStore
	flags.Uint32Var(&o.JobID, "job-id", 0, "the `id` to store it under (default Slurm's, or the time)")
	cmd.RunE = verb(func(cmd *cobra.Command, args []string, _ io.Writer) (err error) {
		o.Command, o.Upload = args, *location != ""
		switch {
		case len(args) == 0:
			return usageError{errors.New("run needs a command, as in: jobcrash run -- mpiexec -n 4 ./app")}
		case *location == configuredStore && len(args) > 1 && (args[1] == "--" || isStore(args[0])):
			return usageError{fmt.Errorf("write --store=%s", args[0])}
		case *repeat == 0 || o.Timeout < 0:
			return usageError{errors.New("--repeat and --timeout must be positive")}
		case *repeat > 1 && o.Rank() != nil:
			return usageError{errors.New("a rank cannot be started again by itself; put --repeat around the launcher")}
		}
		if o.Config, err = optionalConfig(cmd, *location); err != nil {
			return err
		}
		return runUntilFailure(o, *repeat)
	})
	return cmd
}

func isStore(text string) bool {
	_, err := config.ParseLocation(text)
	return err == nil
}

// optionalConfig is for verbs that need no file, unless they are to use its store.
func optionalConfig(cmd *cobra.Command, location string) (*config.Config, error) {
	cfg, err := config.Load(configPath(cmd))
	if err != nil && location == configuredStore {
		return nil, err
	} else if err != nil {
		if _, missing := os.Stat(configPath(cmd)); !errors.Is(missing, fs.ErrNotExist) || configPath(cmd) != config.DefaultPath {
			warn("%v; the defaults are used", err)
		}
		cfg = config.Default()
	}
	if location != "" && location != configuredStore {
		cfg.UseStore(location)
	}
	return cfg, nil
}

func runUntilFailure(o runner.Options, repeat uint) error {
	front, err := runner.New(o, warn)
	var r runner.Result
	for n := uint(1); err == nil; n++ {
		if r, err = front.Run(); err != nil {
			break
		}
		failed := r.Status != 0 || r.TimedOut || r.Saved != ""
		if failed || n == repeat || front.Interrupted {
			signal.Ignore(syscall.SIGPIPE) // the status is the command's even if nobody reads the verdict
			if failed && repeat > 1 {
				warn("run %d of %d failed", n, repeat)
			}
			tell(o, r)
			r.Exit()
		}
	}
	if refusal, ok := errors.AsType[*runner.StartError](err); ok {
		warn("%v", err)
		os.Exit(refusal.Status)
	}
	return err
}

// tell writes to standard error, since the output is the command's.
func tell(o runner.Options, r runner.Result) {
	if rank := o.Rank(); rank != nil && r.Saved != "" && (r.Origin || r.TimedOut && rank.Number == 0) {
		warn("rank %d has ended; to see why, run: %s", rank.Number, shell.Quote("jobcrash", "show", r.Saved))
	} else if rank == nil && r.Saved != "" {
		if job, err := jobdata.OpenFile(r.Saved); err != nil {
			warn("%v", err)
		} else {
			fmt.Fprintln(os.Stderr)
			render.Show(os.Stderr, analysis.Analyze(job), false)
		}
	}
	if r.Uploaded != 0 && (o.Rank() == nil || r.Origin) {
		warn("it is in the store as job %d", r.Uploaded)
	}
	if r.Elsewhere {
		warn("ranks ran on other hosts or under Slurm's daemons, out of reach. To capture them, put jobcrash under the launcher:\n" +
			"  mpiexec -n N jobcrash run -o DIR -- ./app\n  srun jobcrash run -o DIR -- ./app")
	}
	if r.Problem != "" {
		warn("%s", r.Problem)
	}
}
