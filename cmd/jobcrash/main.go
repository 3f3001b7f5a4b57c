// Jobcrash is a flight recorder for Slurm jobs. This command reads what was
// recorded, and is also what Slurm's Epilog runs.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/base/version"
	"github.com/jobcrash/jobcrash/internal/output/render"
)

func main() { os.Exit(run(os.Args[1:])) }

// failure is an error from a verb that was called correctly.
type failure struct{ error }

// usageError is a mistake on the command line that a verb itself noticed.
type usageError struct{ error }

// buildCommands are verbs that only the build itself has.
var buildCommands []*cobra.Command

func run(args []string) int {
	version.Resolve()
	root := &cobra.Command{
		Use:   "jobcrash",
		Short: "Find out why a Slurm job failed",
		Long: "Find out why a Slurm job failed.\n\n" +
			"JOB is a job id as Slurm prints it (123, 123_4, 123+1), or the path of an archive\nor of a folder that 'jobcrash run' wrote.",
		Version:       version.Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().String("config", "", "configuration `file` (default $JOBCRASH_CONFIG or "+config.DefaultPath+")")
	root.AddCommand(showCommand(), stacksCommand(), debugCommand(), envCommand(), explainCommand(), listCommand())
	root.AddCommand(fetchCommand(), reportCommand(), extractCommand(), verifyCommand())
	root.AddCommand(doctorCommand(), serveCommand(), pruneCommand(), reindexCommand(), versionCommand())
	root.AddCommand(buildCommands...)
	root.AddCommand(captureCommands()...)
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(context.Background())
	if err == nil {
		return 0
	}
	warn("%s", strings.TrimSpace(err.Error()))
	switch {
	case cmd.Name() == "epilog":
		return 0 // anything else would drain the node
	case errors.As(err, new(failure)):
		return 1
	}
	fmt.Fprintf(os.Stderr, "See '%s --help'.\n", cmd.CommandPath())
	return 2
}

// verb adapts a verb's body to cobra, and gives it buffered standard output.
func verb(body func(cmd *cobra.Command, args []string, out io.Writer) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		out := bufio.NewWriterSize(os.Stdout, 64<<10)
		err := errors.Join(body(cmd, args, out), out.Flush())
		if err == nil || errors.As(err, new(usageError)) {
			return err
		}
		return failure{err}
	}
}

// operands takes one argument for each word after the verb in its usage line.
// Those in brackets are optional.
func operands(cmd *cobra.Command, args []string) error {
	names := strings.Fields(cmd.Use)[1:]
	if needed := len(names) - strings.Count(cmd.Use, "["); len(args) < needed {
		return fmt.Errorf("%s needs %s", cmd.Name(), strings.Join(names[len(args):needed], " and "))
	} else if len(args) > len(names) {
		return fmt.Errorf("%s does not take %q", cmd.Name(), args[len(names)])
	}
	return nil
}

// warn writes to standard error. Messages quote paths and names from archives.
func warn(format string, args ...any) {
	for line := range strings.SplitSeq(fmt.Sprintf(format, args...), "\n") {
		fmt.Fprintln(os.Stderr, "jobcrash:", render.Line(strings.ReplaceAll(line, "\t", "  ")))
	}
}

func configPath(cmd *cobra.Command) string { return config.Path(cmd.Flag("config").Value.String()) }

func loadConfig(cmd *cobra.Command) (*config.Config, error) {
	cfg, err := config.Load(configPath(cmd))
	if err != nil {
		return nil, err
	}
	for _, warning := range cfg.Warnings {
		warn("%s", warning)
	}
	return cfg, nil
}
