package main

import (
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/spf13/cobra"

	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
	"github.com/jobcrash/jobcrash/internal/output/render"
	"github.com/jobcrash/jobcrash/internal/storage/catalog"
	"github.com/jobcrash/jobcrash/internal/storage/jobdata"
)

func showCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "show JOB", Short: "Say why a job failed, and where; for an array, group its failed elements by cause", Args: operands}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	full := cmd.Flags().Bool("full", false, "fold nothing: show the MPI library's frames, every branch and every gap")
	var s selector
	s.addFlags(cmd)
	cmd.RunE = verb(func(cmd *cobra.Command, args []string, out io.Writer) error {
		if !*asJSON { // that has all of every rank
			saveMemory()
		}
		job, err := s.open(cmd, args[0])
		// An attempt's number means something only for one element.
		if array := new(catalog.ArrayError); errors.As(err, &array) && s.attempt == 0 {
			return s.showArray(cmd, out, array, *asJSON, *full)
		} else if err != nil {
			return err
		}
		defer job.Close()
		nameOnlyElement(job)
		return show(out, job, *asJSON, *full)
	})
	return cmd
}

func show(out io.Writer, job *jobdata.Job, asJSON, full bool) error {
	if asJSON {
		return render.JSON(out, analysis.Analyze(job))
	}
	render.Show(out, analysis.Analyze(job), full)
	return nil
}

// nameOnlyElement gives an element that was found by its array's id its own name. The next
// command then still works when more elements have failed.
func nameOnlyElement(job *jobdata.Job) {
	for _, p := range job.Parts {
		if alias, _ := slurm.ParseJobName(p.Job.Alias); alias.Separator == "_" && fmt.Sprint(alias.Base) == job.Name {
			warn("job %s is an array; %s is its only failed element in the store", job.Name, alias)
			job.Name = alias.String()
		}
	}
}

func (s *selector) showArray(cmd *cobra.Command, out io.Writer, array *catalog.ArrayError, asJSON, full bool) error {
	elements := make([]render.Element, len(array.Indexes))
	var naming sync.Mutex
	err := s.catalog.EachElement(cmd.Context(), array, func(i int, e catalog.Element) {
		if e.Err != nil {
			elements[i] = render.UnreadableElement(array.Indexes[i], e.Err)
			return
		}
		naming.Lock()
		s.symbols.Name(e.Job.Parts)
		naming.Unlock()
		elements[i] = render.NewElement(e.Name.String(), array.Indexes[i], e.Attempts, analysis.Judge(e.Job))
	})
	if err != nil {
		return err
	}
	summary := render.SummarizeArray(array.ID, elements, array.Earlier)
	if asJSON {
		err = render.JSON(out, summary)
	} else {
		render.ShowArray(out, summary, s.flags(cmd), full)
	}
	if len(summary.Groups) == 0 {
		return fmt.Errorf("no element of job %d could be read", array.ID)
	}
	return err
}
