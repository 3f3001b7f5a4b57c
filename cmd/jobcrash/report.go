package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/base/safefile"
	"github.com/jobcrash/jobcrash/internal/output/report"
	"github.com/jobcrash/jobcrash/internal/storage/jobdata"
)

func reportCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "report JOB", Short: "Write a bug report in Markdown, or a page to explore", Args: operands}
	name := cmd.Flags().String("format", "", "`md` or html (default by the extension of --output, or else md)")
	output := cmd.Flags().StringP("output", "o", "", "write to this `file` (default standard output)")
	var extras report.Extras
	cmd.Flags().BoolVar(&extras.AllVariables, "all-variables", false, "put whole environments in the page, which is then not for sending")
	cmd.Flags().BoolVar(&extras.Arguments, "arguments", false, "put the program's arguments in the bug report, with known secrets hidden")
	var format report.Format
	cmd.PreRunE = func(*cobra.Command, []string) (err error) {
		format, err = report.Choose(*name, *output, extras)
		return err
	}
	return new(selector).withJob(cmd, func(job *jobdata.Job, _ []string, out io.Writer) error {
		write := func(w io.Writer) error { return format(w, analysis.Analyze(job)) }
		if *output == "" {
			return write(out)
		}
		return safefile.Save(*output, write)
	})
}
