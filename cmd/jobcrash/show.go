package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/output/render"
	"github.com/jobcrash/jobcrash/internal/storage/jobdata"
)

func showCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "show JOB", Short: "Say why a job failed, and where"}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	full := cmd.Flags().Bool("full", false, "fold nothing: show the MPI library's frames, every branch and every gap")
	return new(selector).withJob(cmd, func(job *jobdata.Job, _ []string, out io.Writer) error {
		return show(out, job, *asJSON, *full)
	})
}

func show(out io.Writer, job *jobdata.Job, asJSON, full bool) error {
	if asJSON {
		return render.JSON(out, analysis.Analyze(job))
	}
	render.Show(out, analysis.Analyze(job), full)
	return nil
}
