package main

import "github.com/spf13/cobra"

// captureCommands are the verbs that only Linux has.
func captureCommands() []*cobra.Command {
	return []*cobra.Command{
		runCommand(), runStageCommand(), snapshotCommand(), snapshotStageCommand(),
		epilogCommand(), epilogStageCommand(), coreCommand(), coreStageCommand(),
		recordCommand(), recordStageCommand(), searchStageCommand(), uploadCommand(), setupCommand(),
	}
}
