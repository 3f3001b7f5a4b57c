package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/jobcrash/jobcrash/epilog"
)

func epilogCommand() *cobra.Command {
	return &cobra.Command{
		Use: "epilog", Short: "Archive a job that failed (run by Slurm's Epilog; always exits 0)", Args: operands,
		Run: func(cmd *cobra.Command, _ []string) { epilog.Run(configPath(cmd)) },
	}
}

func epilogStageCommand() *cobra.Command {
	return &cobra.Command{
		Use: epilog.StageVerb, Hidden: true, DisableFlagParsing: true,
		RunE: verb(func(_ *cobra.Command, args []string, _ io.Writer) error { return epilog.Stage(args) }),
	}
}
