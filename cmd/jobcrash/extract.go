package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/jobcrash/jobcrash/internal/output/arrival"
	"github.com/jobcrash/jobcrash/internal/output/extract"
	"github.com/jobcrash/jobcrash/internal/storage/jobdata"
)

func extractCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "extract JOB DIR", Short: "Unpack a job into cores, binaries and plain text"}
	return (&selector{lacks: arrival.LacksBulk}).withJob(cmd, func(job *jobdata.Job, args []string, _ io.Writer) error {
		folder, err := extract.Create(args[0], job)
		if err != nil {
			return err
		}
		defer folder.Close()
		warnOfAbsent(job)
		return folder.All()
	})
}
