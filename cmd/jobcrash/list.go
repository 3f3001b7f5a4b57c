package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/jobcrash/jobcrash/internal/render"
	"github.com/jobcrash/jobcrash/internal/triage"
)

func listCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the failed jobs in the store, latest first", Args: operands}
	var v view
	v.addFlags(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	limit := cmd.Flags().UintP("limit", "n", 100, "list at most `N` jobs; 0 for all")
	cmd.RunE = verb(func(cmd *cobra.Command, _ []string, out io.Writer) error {
		c, err := v.open(cmd)
		if err != nil {
			return err
		}
		attempts, err := c.List(cmd.Context())
		if err != nil {
			return err
		}
		jobs := []render.Listed{}
		for i, a := range attempts {
			if *limit > 0 && uint(len(jobs)) == *limit {
				warn("%d earlier jobs are not listed (see --limit)", len(attempts)-i)
				break
			}
			job, err := c.Load(cmd.Context(), "", a)
			if err != nil {
				warn("job %d: %v", a.Job.ID, err)
				continue
			}
			report := triage.Analyze(job)
			job.Close()
			jobs = append(jobs, render.Listed{Job: report.Job, Attempt: a.Number, Verdict: report.Verdict})
		}
		if *asJSON {
			return render.JSON(out, map[string]any{"schema": triage.Schema, "jobs": jobs})
		}
		render.List(out, jobs)
		return nil
	})
	return cmd
}
