package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/jobcrash/jobcrash/internal/capture/corepipe"
)

func coreCommand() *cobra.Command {
	return &cobra.Command{
		Use: "core PID TID UID GID MODE SIGNAL TIME LIMIT", Args: operands,
		Short: "Take a core from the kernel (named in kernel.core_pattern)",
		Long:  "Take a core from the kernel. Set kernel.core_pattern to\n\n  |/PATH/jobcrash core " + corepipe.Specifiers,
		RunE:  verb(func(cmd *cobra.Command, args []string, _ io.Writer) error { return corepipe.Run(configPath(cmd), args) }),
	}
}

func coreStageCommand() *cobra.Command {
	return &cobra.Command{
		Use: corepipe.StageVerb, Hidden: true, DisableFlagParsing: true,
		RunE: verb(func(_ *cobra.Command, args []string, _ io.Writer) error { return corepipe.Stage(args) }),
	}
}
