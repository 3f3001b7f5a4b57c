package main

import (
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/output/arrival"
	"github.com/jobcrash/jobcrash/internal/output/debugger"
	"github.com/jobcrash/jobcrash/internal/storage/jobdata"
)

func debugCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "debug JOB [flags] [-- GDB ARGS]",
		Short: "Open a rank in gdb, by default the one that failed first",
		Example: "  jobcrash debug 4711\n" +
			"  jobcrash debug jobcrash-4711.zip --rank 3 -- -batch -ex 'thread apply all bt'",
	}
	s := selector{lacks: arrival.LacksBulk}
	choice := choiceFlags(cmd)
	cmd.Flag("rank").Usage = "the rank `N` to open (default the origin)"
	sources := cmd.Flags().StringArray("source-dir", nil, "look for source files in this `folder` (repeatable)")
	raw := cmd.Flags().Bool("raw", false, "give gdb the terminal, for colour, paging and its TUI; only for a job that you trust")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if dash := cmd.ArgsLenAtDash(); dash >= 0 {
			args = args[:dash]
		}
		return operands(&cobra.Command{Use: "debug JOB"}, args)
	}
	return s.withJob(cmd, func(job *jobdata.Job, args []string, _ io.Writer) error {
		rank, err := analysis.Judge(job).ChooseOne(*choice)
		if err != nil {
			return err
		}
		session := debugger.Session{Job: job, Rank: rank, Symbols: s.symbols, SourceDirs: *sources, Args: args, Raw: *raw, Warn: warn}
		status, err := session.Run()
		if err == nil && status != 0 {
			os.Exit(status) // gdb has said why
		}
		return err
	})
}
