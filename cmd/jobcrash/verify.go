package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/output/arrival"
	"github.com/jobcrash/jobcrash/internal/output/render"
	"github.com/jobcrash/jobcrash/internal/storage/jobdata"
)

// byRequest starts the reason of an item that a flag of fetch left out.
const byRequest = "left out by --"

func verifyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "verify JOB", Short: "Check that a job is whole, and every entry against its SHA-256"}
	return (&selector{lacks: arrival.LacksBulk}).withJob(cmd, func(job *jobdata.Job, _ []string, out io.Writer) error {
		warnOfAbsent(job)
		present := slices.DeleteFunc(job.Items(), func(i archive.Item) bool { return !job.Has(i) })
		if err := errors.Join(append(job.Unreadable, job.Verify(present))...); err != nil {
			return err
		}
		if _, err := job.Sources(); err != nil {
			return err
		}
		absent, unwanted := 0, 0
		for _, item := range job.Absent() {
			if strings.HasPrefix(job.Absence(item), byRequest) {
				unwanted++
			} else {
				absent++
			}
		}
		late := ""
		if r := analysis.Judge(job); r.Verdict.Provisional {
			absent, late = absent+max(1, len(r.Job.MissingNodes)), "; "+r.Awaited()
		}
		count := fmt.Sprintf("%d of %d items are intact", len(present), len(present)+absent+unwanted)
		if unwanted > 0 {
			count += fmt.Sprintf(", %d left out on request", unwanted)
		}
		if absent > 0 {
			return fmt.Errorf("%s is incomplete: %s, %d absent%s", job.Name, count, absent, late)
		} else if unwanted == 0 {
			count = fmt.Sprintf("all %d items are intact", len(present))
		}
		fmt.Fprintf(out, "%s: %s\n", render.Line(job.Name), count)
		return nil
	})
}
