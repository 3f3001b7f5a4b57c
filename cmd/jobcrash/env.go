package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
	"github.com/jobcrash/jobcrash/internal/output/render"
)

func envCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "env JOB [JOB]", Short: "Print a rank's environment, or compare ranks or two jobs", Args: operands,
		Example: "  jobcrash env 123 --rank 2\n  jobcrash env 123 --diff\n  jobcrash env 123 --diff 120",
	}
	var s selector
	s.addFlags(cmd)
	choice := choiceFlags(cmd)
	diff := cmd.Flags().Bool("diff", false, "print only what differs between the chosen ranks, or from a second JOB")
	all := cmd.Flags().Bool("all", false, "with --diff, include what always differs, such as ranks and job ids")
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = verb(func(cmd *cobra.Command, args []string, out io.Writer) error {
		if len(args) > 1 && !*diff {
			return usageError{errors.New("a second JOB needs --diff")}
		}
		var ranks []*launch.Rank
		names := map[*launch.Rank]string{}
		for _, arg := range args {
			job, err := s.open(cmd, arg)
			if err != nil {
				return err
			}
			defer job.Close()
			chosen, err := analysis.Judge(job).Environments(*choice, *diff && len(args) == 1)
			if err != nil {
				return fmt.Errorf("%s: %w", arg, err)
			}
			ranks, names[chosen[0]] = append(ranks, chosen...), arg
		}
		if environ := ranks[0].Node.Environ(ranks[0].Process().Env); !*diff && *asJSON {
			return render.EnvironmentJSON(out, environ)
		} else if !*diff {
			render.Environment(out, environ)
			return nil
		}
		hide, jobOf := mpi.DiffersByRank, (func(*launch.Rank) string)(nil)
		if len(args) > 1 {
			hide, jobOf = mpi.DiffersByRun, func(r *launch.Rank) string { return names[r] }
		}
		differences := launch.Differences(ranks, func(name string) bool { return !*all && hide(name) })
		if *asJSON {
			return render.DifferencesJSON(out, differences, jobOf)
		}
		if render.Differences(out, differences, jobOf); len(differences) == 0 {
			warn("no differences, but for what always differs (see --all)")
		}
		return nil
	})
	return cmd
}
