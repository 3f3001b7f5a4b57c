//go:build !linux

package main

import "github.com/spf13/cobra"

func captureCommands() []*cobra.Command { return nil }
