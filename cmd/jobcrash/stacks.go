package main

import (
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/output/render"
	"github.com/jobcrash/jobcrash/internal/storage/jobdata"
)

func stacksCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "stacks JOB", Short: "Print every thread of every rank, or of those chosen"}
	choice := choiceFlags(cmd)
	thread := cmd.Flags().Int("thread", 0, "only the thread with this `id`, or each rank's Nth")
	launchers := cmd.Flags().Bool("launchers", false, "print the launcher's and its proxies' stacks too")
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	return new(selector).withJob(cmd, func(job *jobdata.Job, _ []string, out io.Writer) error {
		report := analysis.Judge(job)
		ranks, err := report.Choose(*choice)
		if err != nil && (!*launchers || len(report.Ranks) > 0) {
			return err
		}
		if caveat := render.Caveat(report); caveat != "" {
			warn("%s", caveat)
		}
		stacks := render.Stacks{Schema: analysis.Schema, Ranks: []render.RankStacks{}, Launchers: []render.LauncherStacks{}}
		for _, r := range ranks {
			if threads := chooseThread(r.Threads(), *thread); len(threads) > 0 || *thread == 0 {
				stacks.Ranks = append(stacks.Ranks, render.RankStacks{Entry: r.Entry(), Of: r, Threads: threads})
			}
		}
		if len(stacks.Ranks) == 0 && *thread != 0 {
			return fmt.Errorf("no chosen rank has a thread %d", *thread)
		}
		for _, l := range report.Launchers {
			if *launchers && (choice.Host == "" || choice.Host == l.Host) {
				stacks.Launchers = append(stacks.Launchers, render.LauncherStacks{Launcher: l, Threads: l.Threads()})
			}
		}
		if *asJSON {
			return render.JSON(out, stacks)
		}
		stacks.Write(out)
		return nil
	})
}

func chooseThread(threads []launch.Thread, n int) []launch.Thread {
	if n == 0 {
		return threads
	}
	if i := slices.IndexFunc(threads, func(t launch.Thread) bool { return t.ID == n }); i >= 0 {
		n = i + 1
	}
	if n < 1 || n > len(threads) {
		return nil
	}
	return threads[n-1 : n]
}
