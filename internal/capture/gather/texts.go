//go:build linux

package gather

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"syscall"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/capture/journal"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
)

// maxOutputs bounds the output files of a node: srun may write one for each task.
const maxOutputs = 16

// openRegular never blocks on a FIFO, and does not follow a link in the last
// element: the paths it is given came from the kernel.
func openRegular(path string) (*os.File, fs.FileInfo, error) { return openFile(path, os.O_RDONLY) }

func openFile(path string, flag int) (*os.File, fs.FileInfo, error) {
	f, err := os.OpenFile(path, flag|syscall.O_NONBLOCK|syscall.O_NOFOLLOW|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = errors.New(path + " is not a regular file")
	}
	if err != nil {
		f.Close()
		return nil, nil, err
	}
	return f, info, nil
}

func (g *gatherer) addTexts() {
	for _, s := range g.request.Journal.Steps {
		if s.ScriptError != "" {
			g.AddGap("", "the batch script could not be read: %s", s.ScriptError)
		} else if len(s.Script) > 0 {
			g.Texts = append(g.Texts, archive.Text{Kind: archive.TextScript, Size: int64(len(s.Script)), Head: s.Script})
		}
	}
	paths := g.outputPaths()
	if len(paths) > maxOutputs {
		g.AddGap("", "%d output files were not kept: a node keeps %d", len(paths)-maxOutputs, maxOutputs)
		paths = paths[:maxOutputs]
	}
	for _, path := range paths {
		g.addText(archive.TextOutput, path, int64(g.request.Capture.OutputLimit))
	}
}

// outputElsewhere returns the end of the script's output for a node that did not
// run the script. Only Slurm's notice there tells it a scancel from a job that
// left a step running, a preemption from a failure, or ranks that finished from
// ranks that left the others waiting.
func (g *gatherer) outputElsewhere() []archive.Text {
	text, err := readText(archive.TextOutput, g.scriptOutput(), 0, 64<<10)
	if err != nil {
		return nil // the node that ran the script reports on it
	}
	return []archive.Text{text}
}

// scriptOutput returns where the script's errors probably go, or "" on the node that ran it.
func (g *gatherer) scriptOutput() string {
	steps := g.request.Journal.Steps
	if len(steps) == 0 || slices.ContainsFunc(steps, func(s journal.Step) bool { return s.Step == slurm.BatchStep }) {
		return ""
	}
	hasEnv := func(s journal.Step) bool { return len(s.Env) > 0 } // the extern step has none
	return slurm.OutputPath(g.request.Output, g.Job.Dir, getenv(steps[max(slices.IndexFunc(steps, hasEnv), 0)].Env))
}

// outputPaths lists the script's output, then that of tasks that failed, then the rest.
func (g *gatherer) outputPaths() []string {
	var paths []string
	seen := map[string]bool{"": true}
	for _, wanted := range []func(archive.Step, archive.Task) bool{
		func(s archive.Step, _ archive.Task) bool { return s.ID == slurm.BatchStep },
		func(_ archive.Step, t archive.Task) bool { return t.Exit != nil && t.Exit.Status != 0 },
		func(archive.Step, archive.Task) bool { return true },
	} {
		for _, s := range g.Steps {
			for _, t := range s.Tasks {
				for _, path := range []string{t.Stdout, t.Stderr} {
					if !seen[path] && wanted(s, t) {
						seen[path] = true
						paths = append(paths, path)
					}
				}
			}
		}
	}
	return paths
}

func (g *gatherer) addText(kind, path string, limit int64) {
	text, err := readText(kind, path, g.request.OutputStart[path], limit)
	if err != nil {
		g.AddGap("", "the job's %s could not be read: %v", kind, err)
		return
	}
	if text.Size > limit {
		g.AddGap("capture.output_limit", "%s of the middle of %s was not kept", config.Size(text.Size-limit), path)
	}
	g.Texts = append(g.Texts, text)
}

// readText reads a file from an offset on, or the two ends of that: the start tells how the job was set
// up, and the end how it died.
func readText(kind, path string, from, limit int64) (text archive.Text, err error) {
	f, info, err := openRegular(path)
	if err != nil {
		return text, err
	}
	defer f.Close()
	text = archive.Text{Kind: kind, Path: path, Size: max(info.Size()-from, 0)}
	head, tail := text.Size, int64(0)
	if text.Size > limit {
		head, tail = limit/4, limit-limit/4
	}
	if text.Head, err = io.ReadAll(io.NewSectionReader(f, from, head)); err == nil {
		text.Tail, err = io.ReadAll(io.NewSectionReader(f, from+text.Size-tail, tail))
	}
	return text, err
}
