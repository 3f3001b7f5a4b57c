//go:build linux

package gather

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/config"
	"github.com/jobcrash/jobcrash/internal/slurm"
)

// maxOutputs bounds the output files of a node: srun may write one for each task.
const maxOutputs = 16

// openRegular never blocks on a FIFO, and does not follow a link in the last
// element: the paths it is given came from the kernel.
func openRegular(path string) (*os.File, fs.FileInfo, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW|syscall.O_NOCTTY, 0)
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
		if err := g.addText(archive.TextOutput, path); err != nil {
			g.AddGap("", "the job's output could not be read: %v", err)
		}
	}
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

// addText keeps a file, or its two ends: the start tells how the job was set up,
// and the end how it died.
func (g *gatherer) addText(kind, path string) error {
	f, info, err := openRegular(path)
	if err != nil {
		return err
	}
	defer f.Close()
	text := archive.Text{Kind: kind, Path: path, Size: info.Size()}
	head, tail := text.Size, int64(0)
	if limit := int64(g.request.Capture.OutputLimit); text.Size > limit {
		head, tail = limit/4, limit-limit/4
		g.AddGap("capture.output_limit", "%s of the middle of %s was not kept", config.Size(text.Size-limit), path)
	}
	if text.Head, err = io.ReadAll(io.NewSectionReader(f, 0, head)); err != nil {
		return err
	}
	if text.Tail, err = io.ReadAll(io.NewSectionReader(f, text.Size-tail, tail)); err != nil {
		return err
	}
	g.Texts = append(g.Texts, text)
	return nil
}
