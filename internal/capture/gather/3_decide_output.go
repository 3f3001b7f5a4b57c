//go:build linux

package gather

import (
	"slices"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
)

// maxOutputs bounds the output files of a node: srun may write one for each task.
const maxOutputs = 16

// addOutput adds the scripts, the output files and what was printed elsewhere.
func (d *draft) addOutput() {
	for _, s := range d.request.Journal.Steps {
		if s.ScriptError != "" {
			d.AddGap("", "the batch script could not be read: %s", s.ScriptError)
		} else if len(s.Script) > 0 {
			d.Texts = append(d.Texts, archive.Text{Kind: archive.TextScript, Size: int64(len(s.Script)), Head: s.Script})
		}
	}
	paths := d.outputPaths()
	if len(paths) > maxOutputs {
		d.AddGap("", "%d output files were not kept: a node keeps %d", len(paths)-maxOutputs, maxOutputs)
		paths = paths[:maxOutputs]
	}
	for _, path := range paths {
		if err := d.addText(archive.TextOutput, path, d.request.OutputStart[path], d.request.Capture.OutputLimit, "capture.output_limit"); err != nil {
			d.AddGap("", "the job's %s could not be read: %v", archive.TextOutput, err)
		}
	}
	d.addCalledScripts()
	d.addPrinted()
}

// outputPaths lists the script's output, then that of tasks that failed, then the rest.
func (d *draft) outputPaths() []string {
	var script, failed, rest []string
	for _, s := range d.Steps {
		for _, t := range s.Tasks {
			list := &rest
			if s.ID == slurm.BatchStep {
				list = &script
			} else if t.Exit != nil && t.Exit.Status != 0 {
				list = &failed
			}
			*list = append(*list, t.Stdout, t.Stderr)
		}
	}
	return distinct(slices.Concat(script, failed, rest))
}

// addText adds a file from an offset on, or both ends of it. setting names the limit.
func (d *draft) addText(kind, path string, from int64, limit config.Size, setting string) error {
	text, err := readText(kind, path, from, int64(limit))
	if err != nil {
		return err
	}
	if excess := config.Size(text.Size) - limit; excess > 0 {
		d.AddGap(setting, "%s of the middle of %s was not kept", excess, path)
	}
	d.Texts = append(d.Texts, text)
	return nil
}

// outputElsewhere returns the end of the script's output for a node that did not
// run the script. Such a node needs Slurm's notice there to tell a scancel from a
// job that left a step running, a preemption from a failure, and ranks that
// finished from ranks that left the others waiting.
func (d *draft) outputElsewhere() []archive.Text {
	text, err := readText(archive.TextOutput, d.scriptOutput(), 0, 64<<10)
	if err != nil {
		return nil // the node that ran the script reports on it
	}
	return []archive.Text{text}
}
