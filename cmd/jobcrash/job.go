package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
	"github.com/jobcrash/jobcrash/internal/output/arrival"
	"github.com/jobcrash/jobcrash/internal/output/debugfiles"
	"github.com/jobcrash/jobcrash/internal/storage/catalog"
	"github.com/jobcrash/jobcrash/internal/storage/gateway"
	"github.com/jobcrash/jobcrash/internal/storage/jobdata"
	"github.com/jobcrash/jobcrash/internal/storage/rundir"
)

// view is the flags that narrow what is looked at in the store.
type view struct {
	cluster, user string
	catalog       *catalog.Catalog
	cfg           *config.Config
}

func (v *view) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&v.cluster, "cluster", "", "look only at the jobs of this `cluster`")
	cmd.Flags().StringVarP(&v.user, "user", "u", "", "look only at the jobs of this `user` (name or uid)")
}

func (v *view) open(cmd *cobra.Command) (*catalog.Catalog, error) {
	if v.catalog != nil {
		return v.catalog, nil
	}
	cfg, err := loadConfig(cmd)
	if err != nil {
		return nil, err
	}
	c := &catalog.Catalog{Cluster: cmp.Or(v.cluster, cfg.Cluster)}
	if v.user != "" {
		uid, err := gateway.LookupUser(cmd.Context(), v.user)
		if err != nil {
			return nil, err
		}
		c.UID = &uid
	}
	if c.Store, err = gateway.OpenStore(cfg); err != nil {
		return nil, err
	}
	v.catalog, v.cfg = c, cfg
	return c, nil
}

// selector is the flags that say which job a JOB means.
type selector struct {
	view
	attempt uint16
	wait    time.Duration
	// lacks is set by a verb that needs more of a job than its verdict.
	lacks func(*jobdata.Job) bool

	debugDirs []string
	symbols   *debugfiles.Store
}

func (s *selector) addFlags(cmd *cobra.Command) {
	s.view.addFlags(cmd)
	cmd.Flags().Uint16Var(&s.attempt, "attempt", 0, "of a requeued job, a reused id or a folder's runs, take the `N`th (default the latest)")
	cmd.Flags().DurationVar(&s.wait, "wait", arrival.DefaultLimit, "wait this long at most for what has not arrived; without the flag, only if the job has just ended")
	cmd.Flag("wait").NoOptDefVal = time.Minute.String()
	cmd.Flags().StringArrayVar(&s.debugDirs, "debug-dir", nil,
		"name frames from the binaries and debug files in this `folder` (repeatable; DEBUGINFOD_URLS works too)")
}

// open returns the job, with the names and lines that the symbol sources add.
func (s *selector) open(cmd *cobra.Command, arg string) (job *jobdata.Job, err error) {
	if s.symbols == nil {
		if s.symbols, err = debugfiles.Open(s.debugDirs, warn); err != nil {
			return nil, err
		}
	}
	if job, err = s.find(cmd, arg); err != nil {
		return job, err
	}
	job.Flags = s.flags(cmd)
	// Verbs that print no frame should not wait for a server.
	if cmd.Name() != "verify" && cmd.Name() != "env" {
		s.symbols.Name(job.Parts)
	}
	return job, nil
}

// flags returns those that the next command needs to find the same job.
func (s *selector) flags(cmd *cobra.Command) (flags []string) {
	for _, name := range []string{"config", "cluster", "user", "attempt"} {
		if flag := cmd.Flag(name); flag != nil && flag.Changed {
			flags = append(flags, "--"+name, flag.Value.String())
		}
	}
	for _, dir := range s.debugDirs {
		flags = append(flags, "--debug-dir", dir)
	}
	return flags
}

func (s *selector) find(cmd *cobra.Command, arg string) (*jobdata.Job, error) {
	name, isID := slurm.ParseJobName(arg)
	if info, err := os.Stat(arg); !isID && err == nil && info.IsDir() {
		if job, err := rundir.Folder(arg).OpenUnpacked(); !errors.Is(err, archive.ErrNotArchive) {
			return job, err
		}
		rundir.Folder(arg).Settle()
		job, attempts, err := rundir.Folder(arg).Open(int(s.attempt))
		s.warnOfAttempts(arg, attempts)
		return job, err
	} else if !isID {
		job, err := jobdata.OpenFile(arg)
		if errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("%q is neither a file nor a job id such as 123, 123_4 or 123+1", arg)
		}
		return job, err
	}
	return s.await(cmd, name)
}

// await returns a job of the store.
func (s *selector) await(cmd *cobra.Command, name slurm.JobName) (*jobdata.Job, error) {
	c, err := s.view.open(cmd)
	if err != nil {
		return nil, err
	}
	ctx, attempts := cmd.Context(), 0
	w := arrival.Wait{Name: name, Limit: s.wait, Insist: cmd.Flag("wait").Changed && s.wait > 0, Lacks: s.lacks, Ignored: s.cfg.Capture.Ignore, Say: warn}
	w.Open = func() (job *jobdata.Job, err error) {
		job, attempts, err = c.Open(ctx, name, int(s.attempt))
		return job, err
	}
	if s.attempt == 0 && s.cluster == "" { // Slurm knows only the latest attempt, and only its own cluster
		w.Ask = func() []slurm.JobRecord { return arrival.AskSlurm(ctx, s.cfg, name, c.UID) }
	}
	job, err := w.Job(ctx)
	s.warnOfAttempts("job "+name.String(), attempts)
	return job, err
}

func (s *selector) warnOfAttempts(job string, attempts int) {
	if attempts > 1 && s.attempt == 0 {
		warn("%s failed %d times; this is the latest (see --attempt)", job, attempts)
	}
}

// withJob completes a verb whose first operand is JOB.
func (s *selector) withJob(cmd *cobra.Command, body func(job *jobdata.Job, args []string, out io.Writer) error) *cobra.Command {
	s.addFlags(cmd)
	if cmd.Args == nil {
		cmd.Args = operands
	}
	cmd.RunE = verb(func(cmd *cobra.Command, args []string, out io.Writer) error {
		job, err := s.open(cmd, args[0])
		if err != nil {
			return err
		}
		defer job.Close()
		return body(job, args[1:], out)
	})
	return cmd
}

// choiceFlags adds the flags that choose among a job's ranks.
func choiceFlags(cmd *cobra.Command) *analysis.Choice {
	c := new(analysis.Choice)
	cmd.Flags().VarP(&c.Ranks, "rank", "r", "only these ranks, as 2 or 0-3,7")
	cmd.Flags().StringVar(&c.Host, "host", "", "only the ranks on this `node`")
	cmd.Flags().StringVar(&c.Step, "step", "", "the ranks of this `step` (default those of the launch that failed)")
	return c
}
