package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/hpc/shell"
	"github.com/jobcrash/jobcrash/internal/output/render"
	"github.com/jobcrash/jobcrash/internal/secret"
)

func explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain [FILE...]",
		Short: "Say why a job failed, from its output alone",
		Long: "Say why a job failed, from its output alone.\n\n" +
			"Give all the files of one job: launchers report to standard output and programs to\n" +
			"standard error. With no FILE, or with -, standard input is read.\n\n" +
			"The files may instead be the dumps of PyTorch's flight recorder, one for each rank.",
		Example: "  jobcrash explain slurm-4711.out\n  zcat job.out.gz job.err.gz | jobcrash explain --json",
	}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = verb(func(_ *cobra.Command, paths []string, out io.Writer) error {
		if len(paths) == 0 {
			if term.IsTerminal(int(os.Stdin.Fd())) {
				return usageError{errors.New("explain needs FILE, or a job's output on standard input")}
			}
			paths = []string{"-"}
		}
		if slices.ContainsFunc(paths, isFlightDump) {
			return explainDumps(out, paths, *asJSON)
		}
		// The heap is a few megabytes, so on a log full of messages the default
		// would collect hundreds of times a gigabyte.
		debug.SetGCPercent(400)
		var log joblog.Log
		secrets := secret.NewSet(nil)
		for _, path := range paths {
			if err := scanOutput(&log, secrets, path); err != nil {
				return err
			}
		}
		log.EditTexts(func(quotes []*string) { scrub(secrets, quotes) })
		if *asJSON {
			return render.ExplainJSON(out, analysis.Explain(&log), paths)
		}
		render.Explain(out, analysis.Explain(&log), paths, &log)
		return nil
	})
	return cmd
}

// notOutput holds the first bytes of files that would otherwise pass for the
// output of a job that did not fail.
var notOutput = []struct{ magic, hint string }{
	{"PK\x03\x04", "a ZIP file; for a jobcrash archive, use: jobcrash show %s"},
	{"\x1f\x8b", "compressed; use: gzip -dc %s | jobcrash explain"},
	{"\x28\xb5\x2f\xfd", "compressed; use: zstd -dc %s | jobcrash explain"},
	{"\xfd7zXZ", "compressed; use: xz -dc %s | jobcrash explain"},
}

func scanOutput(log *joblog.Log, secrets *secret.Set, path string) error {
	file := os.Stdin
	if path != "-" {
		var err error
		if file, err = os.Open(path); err != nil {
			return err
		}
		defer file.Close()
	}
	in := bufio.NewReader(file)
	for _, other := range notOutput {
		head, err := in.Peek(len(other.magic))
		if err != nil && err != io.EOF {
			return err
		}
		if string(head) == other.magic {
			return fmt.Errorf("%s is "+other.hint, path, shell.Quote(path))
		}
	}
	learner := secrets.NewLearner()
	defer learner.Close()
	return log.Scan(io.TeeReader(in, learner))
}

// scrub comes after the scan, since a later line may name a secret that an earlier one holds.
func scrub(secrets *secret.Set, quotes []*string) {
	// The log has taken colours and labels off its lines, which may have hidden a name.
	for _, quote := range quotes {
		secrets.Learn([]byte(*quote))
	}
	for _, quote := range quotes {
		text, isCut := strings.CutSuffix(*quote, "...")
		if *quote = secrets.ScrubString(text, secret.Cut{End: isCut}); isCut {
			*quote += "..."
		}
	}
}
