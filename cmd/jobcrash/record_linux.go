package main

import (
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/jobcrash/jobcrash/internal/recorder"
	"github.com/jobcrash/jobcrash/internal/recorder/control"
)

// recordCommand is the recorder, which only the plugin starts.
func recordCommand() *cobra.Command {
	return &cobra.Command{
		Use: control.Verb, Hidden: true, DisableFlagParsing: true,
		RunE: verb(func(_ *cobra.Command, args []string, _ io.Writer) error { return recorder.Run(strings.Join(args, " ")) }),
	}
}
