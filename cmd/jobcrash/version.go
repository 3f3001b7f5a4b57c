package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/jobcrash/jobcrash/internal/base/version"
	"github.com/jobcrash/jobcrash/internal/output/render"
)

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version, and the Slurm that the plugin was built for", Args: operands,
		RunE: verb(func(_ *cobra.Command, _ []string, out io.Writer) error {
			fmt.Fprintf(out, "jobcrash %s (%s, %s/%s)\n", version.Version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
			plugin := version.PluginIn(version.Prefix())
			if release, err := version.SlurmOf(plugin); err == nil {
				fmt.Fprintf(out, "plugin for Slurm %s: %s\n", release, render.Line(plugin))
			} else if !errors.Is(err, fs.ErrNotExist) {
				warn("%v", err)
			}
			return nil
		}),
	}
}
