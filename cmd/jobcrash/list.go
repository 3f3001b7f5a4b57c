package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/base/kinds"
	"github.com/jobcrash/jobcrash/internal/output/render"
	"github.com/jobcrash/jobcrash/internal/storage/catalog"
)

func listCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the failed jobs in the store, latest first", Args: operands}
	var v view
	v.addFlags(cmd)
	var since, until moment
	cmd.Flags().Var(&since, "since", "only jobs that ended since then: 2026-01-31, 2026-01-31T14:00, 12h or 7d")
	cmd.Flags().Var(&until, "until", "only jobs that ended before then")
	allKinds := append(kinds.Failures, kinds.None)
	wanted := cmd.Flags().StringSlice("kind", nil, "only these `kinds` of failure: "+strings.Join(allKinds, ", "))
	signature := cmd.Flags().String("signature", "", "only jobs whose signature starts with this `prefix`")
	group := cmd.Flags().Bool("group", false, "group the jobs by signature, which is the same for the same bug")
	limit := cmd.Flags().UintP("limit", "n", 100, "take at most `N` jobs; 0 for all")
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = verb(func(cmd *cobra.Command, _ []string, out io.Writer) error {
		for _, kind := range *wanted {
			if !slices.Contains(allKinds, kind) {
				return usageError{fmt.Errorf("%q is not one of %s", kind, strings.Join(allKinds, ", "))}
			}
		}
		c, err := v.open(cmd)
		if err != nil {
			return err
		}
		// Jobs leave much garbage and little else, so the collector would run after every few. This is
		// never touched and takes no memory. A higher GOGC would multiply that of a very large job.
		defer runtime.KeepAlive(make([]byte, 32<<20))
		ctx, stop := context.WithCancel(cmd.Context())
		defer stop()
		attempts, failure := c.List(ctx, catalog.Period{Since: time.Time(since), Until: time.Time(until)})
		jobs := []render.Listed{}
		for j := range judgeEach(ctx, c, attempts) {
			if *limit > 0 && uint(len(jobs)) == *limit {
				warn("earlier jobs are left out (see --limit)")
				stop()
				break
			} else if j.err != nil {
				warn("job %d: %v", j.attempt.Job.ID, j.err)
			} else if (len(*wanted) == 0 || slices.Contains(*wanted, j.Verdict.Kind)) && strings.HasPrefix(j.Verdict.Signature, *signature) {
				jobs = append(jobs, j.Listed)
			}
		}
		if err := failure(); err != nil {
			return err
		}
		switch {
		case *group && *asJSON:
			return render.JSON(out, map[string]any{"schema": analysis.Schema, "groups": render.GroupBySignature(jobs)})
		case *asJSON:
			return render.JSON(out, map[string]any{"schema": analysis.Schema, "jobs": jobs})
		case *group:
			render.Groups(out, render.GroupBySignature(jobs))
		default:
			render.List(out, jobs)
		}
		return nil
	})
	return cmd
}

// moment is a flag that takes a local time, or an age.
type moment time.Time

func (m *moment) Set(text string) error {
	for _, layout := range []string{time.DateOnly, "2006-01-02T15:04", "2006-01-02T15:04:05", time.RFC3339} {
		if t, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), time.Local); err == nil {
			*m = moment(t)
			return nil
		}
	}
	age, err := time.ParseDuration(text)
	if days, daysErr := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); daysErr == nil && strings.HasSuffix(text, "d") {
		age, err = time.Duration(days)*24*time.Hour, nil
	}
	if err != nil || age < 0 {
		return errors.New("write a date such as 2026-01-31 or 2026-01-31T14:00, or an age such as 12h or 7d")
	}
	*m = moment(time.Now().Add(-age))
	return nil
}

func (m *moment) Type() string { return "time" }

func (m *moment) String() string {
	if time.Time(*m).IsZero() {
		return ""
	}
	return time.Time(*m).Format(time.RFC3339)
}
