package main

import (
	"context"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/jobcrash/jobcrash/epilog"
	"github.com/jobcrash/jobcrash/internal/capture/corepipe"
	"github.com/jobcrash/jobcrash/internal/capture/holder"
	"github.com/jobcrash/jobcrash/internal/capture/recorder"
	"github.com/jobcrash/jobcrash/internal/capture/recorder/control"
	"github.com/jobcrash/jobcrash/internal/capture/recorder/dirwatch"
	"github.com/jobcrash/jobcrash/internal/capture/recorder/look"
	"github.com/jobcrash/jobcrash/internal/capture/recorder/pythonroute"
	runner "github.com/jobcrash/jobcrash/internal/capture/run"
	"github.com/jobcrash/jobcrash/internal/capture/run/early"
	"github.com/jobcrash/jobcrash/internal/capture/snapshot"
	"github.com/jobcrash/jobcrash/internal/linux/perf"
	"github.com/jobcrash/jobcrash/internal/output/fetch"
)

// captureCommands are the verbs that only Linux has.
func captureCommands() []*cobra.Command {
	return []*cobra.Command{
		runCommand(), snapshotCommand(), epilogCommand(), coreCommand(), uploadCommand(), setupCommand(),

		stage(control.Verb, func(args []string, _ io.Writer) error { return recorder.Run(strings.Join(args, " ")) }),
		stage(control.SearchVerb, func(args []string, out io.Writer) error { return control.Search(strings.Join(args, " "), out) }),
		stage(dirwatch.Verb, func([]string, io.Writer) error { return dirwatch.Work(os.Stdin, os.Stdout) }),
		stage(holder.Verb, func([]string, io.Writer) error { return holder.Work(os.Stdin) }),
		stage(look.Verb, func([]string, io.Writer) error { return look.Work(os.Stdin, os.Stdout) }),
		stage(pythonroute.Verb, func([]string, io.Writer) error { return pythonroute.Work(os.Stdin, os.Stdout) }),
		stage(perf.CloserVerb, func(args []string, _ io.Writer) error { return perf.CloseProbes(strings.Join(args, " ")) }),
		stage(corepipe.StageVerb, func(args []string, _ io.Writer) error { return corepipe.Stage(args) }),
		stage(epilog.StageVerb, func(args []string, _ io.Writer) error { return epilog.Stage(args) }),
		stage(early.StageVerb, func([]string, io.Writer) error { return runner.Follow(fetch.JoinFolder) }),
		stage(snapshot.StageVerb, func(args []string, _ io.Writer) error {
			return snapshot.Stage(context.Background(), strings.Join(args, " "))
		}),
	}
}

// stage is a hidden verb, by which jobcrash or its plugin starts one of its own processes.
func stage(name string, body func(args []string, out io.Writer) error) *cobra.Command {
	return &cobra.Command{
		Use: name, Hidden: true, DisableFlagParsing: true,
		RunE: verb(func(_ *cobra.Command, args []string, out io.Writer) error { return body(args, out) }),
	}
}

func epilogCommand() *cobra.Command {
	return &cobra.Command{
		Use: "epilog", Short: "Archive a job that failed (run by Slurm's Epilog; always exits 0)", Args: operands,
		Run: func(cmd *cobra.Command, _ []string) { epilog.Run(configPath(cmd)) },
	}
}

func coreCommand() *cobra.Command {
	return &cobra.Command{
		Use: "core PID TID UID GID MODE SIGNAL TIME LIMIT", Args: operands,
		Short: "Take a core from the kernel (named in kernel.core_pattern)",
		Long:  "Take a core from the kernel. Set kernel.core_pattern to\n\n  |/PATH/jobcrash core " + corepipe.Specifiers,
		RunE:  verb(func(cmd *cobra.Command, args []string, _ io.Writer) error { return corepipe.Run(configPath(cmd), args) }),
	}
}
