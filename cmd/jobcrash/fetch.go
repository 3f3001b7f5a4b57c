package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/base/phrase"
	"github.com/jobcrash/jobcrash/internal/base/safefile"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
	"github.com/jobcrash/jobcrash/internal/output/fetch"
	"github.com/jobcrash/jobcrash/internal/output/render"
	"github.com/jobcrash/jobcrash/internal/output/share"
	"github.com/jobcrash/jobcrash/internal/output/sources"
	"github.com/jobcrash/jobcrash/internal/storage/jobdata"
	"github.com/jobcrash/jobcrash/internal/storage/storekey"
)

func fetchCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "fetch JOB", Short: "Save a job as one self-contained file", Args: operands}
	var s selector
	s.addFlags(cmd)
	var options fetch.Options
	output := cmd.Flags().StringP("output", "o", "", "write to this `file` (default jobcrash-JOBID.zip)")
	cmd.Flags().BoolVar(&options.NoCores, "no-cores", false, "leave out the cores, and keep the binaries")
	outside := cmd.Flags().Bool("share", false, "keep only what may be sent outside, in under 25 MB (default name jobcrash-JOBID-share.zip)")
	withSources := cmd.Flags().Bool("sources", false, "add the source files that the stacks name, so that debug shows code on another machine")
	sourceDirs := cmd.Flags().StringArray("source-dir", nil, "with --sources, also take source files from this `folder` (repeatable)")
	only := choiceFlags(cmd)
	cmd.Flag("rank").Usage = "keep cores, memory and binaries only of these `ranks`, as 2 or 0-3,7; all stacks stay"
	cmd.RunE = verb(func(cmd *cobra.Command, args []string, out io.Writer) error {
		if len(*sourceDirs) > 0 && !*withSources {
			return usageError{errors.New("--source-dir needs --sources")}
		}
		options.Only = *only
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
		defer stop()
		cmd.SetContext(ctx)
		options.NoCores = options.NoCores || *outside
		if !*outside && !*withSources {
			saveMemory()
		}
		s.lacks = func(job *jobdata.Job) bool {
			return options.Awaits(job) || cmd.Flag("wait").Changed && len(job.MissingNodes()) > 0
		}
		job, err := s.open(cmd, args[0])
		if err != nil {
			return err
		}
		defer job.Close()
		path := outputPath(*output, job, *outside)
		var found *sources.Found
		if *withSources {
			if found, err = sources.Find(job, *sourceDirs); err != nil {
				return err
			}
			options.Sources = found.Files
		}
		var kept *share.Kept
		if *outside {
			err = safefile.Save(path, func(w io.Writer) (err error) {
				kept, err = share.Write(w, job, options.Sources...)
				return cmp.Or(context.Cause(ctx), err)
			})
		} else {
			bar := progress()
			err = errors.Join(fetch.Join(ctx, path, job, options, bar), bar.Close())
		}
		if err != nil {
			return err
		}
		if found != nil {
			found.Print(warn)
		} else if !*outside && job.Has(archive.SourcesItem) {
			warn("%s holds source files, as %s does; --share leaves them out", path, job.Name)
		}
		if *outside {
			kept.Print(os.Stderr)
		} else {
			warnOfAbsent(job)
			warnOfFullCores(path, options.FullCores(job))
		}
		if !safefile.IsStream(path) {
			fmt.Fprintln(out, render.Line(path))
		}
		return nil
	})
	return cmd
}

func outputPath(flag string, job *jobdata.Job, shared bool) string {
	if info, err := os.Stat(flag); flag != "" && (err != nil || !info.IsDir()) {
		return flag
	}
	name, suffix := storekey.Clean(strings.TrimSuffix(filepath.Base(job.Name), ".zip")), "-copy"
	if _, isID := slurm.ParseJobName(job.Name); isID {
		name, suffix = "jobcrash-"+job.Name, ""
	} else if first := job.Parts[0].Job; shared && first.ID != 0 {
		name = "jobcrash-" + storekey.Clean(cmp.Or(first.Alias, fmt.Sprint(first.ID)))
	}
	if shared {
		suffix = "-share"
	}
	return filepath.Join(flag, name+suffix+".zip")
}

// progress draws a bar if standard error is a terminal.
func progress() *progressbar.ProgressBar {
	return progressbar.NewOptions64(1,
		progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetVisibility(term.IsTerminal(int(os.Stderr.Fd()))),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionSetDescription("fetching"), progressbar.OptionClearOnFinish())
}

func warnOfFullCores(path string, n int) {
	cores := "a full core"
	if n > 1 {
		cores = fmt.Sprint(n, " full cores")
	}
	if n > 0 {
		warn("%s holds %s, in which secrets are not hidden; to send it to others, fetch it with --no-cores or --share", path, cores)
	}
}

func warnOfAbsent(job *jobdata.Job) {
	if nodes := job.MissingNodes(); len(nodes) > 0 {
		warn("no report from %s", phrase.FewOf(nodes))
	}
	for _, same := range lists.GroupBy(job.Absent(), job.Absence) {
		warn("%s: %s", phrase.FewOf(lists.Map(same, func(item archive.Item) string { return string(item) })), job.Absence(same[0]))
	}
}
