//go:build manual

package main

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
)

// The Makefile builds this file into a program of its own, so that the one which
// is installed does not carry a Markdown converter.
func init() { buildCommands = append(buildCommands, manualCommand()) }

func manualCommand() *cobra.Command {
	return &cobra.Command{
		Use: "manual DIR", Short: "Write man pages and completions as under PREFIX/share", Hidden: true, Args: operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			var errs []error
			folder := func(name string) string {
				dir := filepath.Join(args[0], name)
				errs = append(errs, os.MkdirAll(dir, 0o755))
				return dir
			}
			root := cmd.Root()
			root.DisableAutoGenTag = true
			errs = append(errs,
				doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "jobcrash", Manual: "jobcrash manual"}, folder("man/man1")),
				root.GenBashCompletionFileV2(folder("bash-completion/completions")+"/jobcrash", true),
				root.GenZshCompletionFile(folder("zsh/site-functions")+"/_jobcrash"),
				root.GenFishCompletionFile(folder("fish/vendor_completions.d")+"/jobcrash.fish", true))
			return errors.Join(errs...)
		},
	}
}
