package main

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/evidence"
	"github.com/jobcrash/jobcrash/internal/render"
)

func verifyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "verify JOB", Short: "Check every entry of a job against its SHA-256"}
	return withJob(cmd, func(job *evidence.Job, _ []string, out io.Writer) error {
		present := slices.DeleteFunc(job.Items(), func(i archive.Item) bool { return !job.Has(i) })
		if err := errors.Join(append(job.Unreadable, job.Verify(present))...); err != nil {
			return err
		}
		warnOfAbsent(job)
		fmt.Fprintf(out, "%s: all %d items are intact\n", render.Line(job.Name), len(present))
		return nil
	})
}
