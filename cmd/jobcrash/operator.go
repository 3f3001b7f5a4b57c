package main

import "github.com/spf13/cobra"

// operatorCommands are the verbs that look after the store.
func operatorCommands() []*cobra.Command { return []*cobra.Command{serveCommand(), pruneCommand()} }
