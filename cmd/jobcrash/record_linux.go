package main

import (
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/jobcrash/jobcrash/internal/capture/recorder"
	"github.com/jobcrash/jobcrash/internal/capture/recorder/control"
	"github.com/jobcrash/jobcrash/internal/capture/recorder/dirwatch"
)

// recordCommand is the recorder, which only the plugin starts.
func recordCommand() *cobra.Command {
	return &cobra.Command{
		Use: control.Verb, Hidden: true, DisableFlagParsing: true,
		RunE: verb(func(_ *cobra.Command, args []string, _ io.Writer) error { return recorder.Run(strings.Join(args, " ")) }),
	}
}

// searchStageCommand is the plugin's worker, which looks for files that a core could replace.
func searchStageCommand() *cobra.Command {
	return &cobra.Command{
		Use: control.SearchVerb, Hidden: true, DisableFlagParsing: true,
		RunE: verb(func(_ *cobra.Command, args []string, out io.Writer) error {
			return control.Search(strings.Join(args, " "), out)
		}),
	}
}

// recordStageCommand is the recorder's worker, which watches the job's directories.
func recordStageCommand() *cobra.Command {
	return &cobra.Command{
		Use: dirwatch.Verb, Hidden: true, DisableFlagParsing: true,
		RunE: verb(func(*cobra.Command, []string, io.Writer) error { return dirwatch.Work(os.Stdin, os.Stdout) }),
	}
}
