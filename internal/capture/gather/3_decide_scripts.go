//go:build linux

package gather

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/script"
	"github.com/jobcrash/jobcrash/internal/hpc/shell"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
)

const maxCalledScripts = 8

// addCalledScripts adds the scripts in which a command failed, the latest first. Only their
// text tells whether they expected that. The batch script comes from Slurm.
func (d *draft) addCalledScripts() {
	dirs, hasFailed := map[int]string{}, map[int]bool{} // hasFailed is true of a process and of its parent
	for _, p := range d.Processes {
		if dirs[p.PID] = p.Dir; p.Exit != nil && p.Exit.Status.Code() != 0 {
			hasFailed[p.PID], hasFailed[p.Parent] = true, true
		}
	}
	tried := map[string]bool{"": true}
	for _, p := range slices.Backward(d.Processes) {
		_, name, inline := shell.ReadArguments(p.Args)
		if !shell.IsBourne(p.Executable) || inline || tried[name] || filepath.Base(name) == shell.BatchScript || !hasFailed[p.PID] {
			continue
		}
		if tried[name] = true; len(tried) > maxCalledScripts+1 {
			d.AddGap("", "the script %s and earlier ones were not kept: a node keeps %d", name, maxCalledScripts)
			return
		}
		// The script may have changed its directory since it started.
		if text, err := readScript(name, p, dirs[p.Parent], d.Job.Dir, p.Dir); err != nil {
			d.AddGap("", "the script %s was not kept: %v", name, err)
		} else {
			d.Texts = append(d.Texts, text)
		}
	}
}

// scriptTimeout is how long a node waits for slurmctld to send it the batch script.
const scriptTimeout = 10 * time.Second

// withBatchScript returns a copy of the part that has the script, for a node that did not run it and
// must learn whether it tested a step. Without the script, the failure of a step is archived.
func (d *draft) withBatchScript() *archive.Part {
	ctx, cancel := context.WithTimeout(context.Background(), scriptTimeout)
	defer cancel()
	text, err := slurm.BatchScript(ctx, cmp.Or(d.request.HetLeader, d.Job.ID), d.stepVariables())
	part := *d.Part
	if err == nil {
		part.Texts = append(slices.Clip(part.Texts), archive.Text{Kind: archive.TextScript, Size: int64(len(text)), Head: text})
	}
	return &part
}

// readScript reads the file that a shell was given, from the first directory that has it.
func readScript(name string, p archive.Process, dirs ...string) (text archive.Text, err error) {
	file := name
	for _, dir := range distinct(dirs) {
		if !filepath.IsAbs(name) {
			file = filepath.Join(dir, name)
		}
		if file, err = filepath.EvalSymlinks(file); err == nil {
			break
		}
		file = name
	}
	if err != nil {
		return text, err
	}
	if info, err := os.Stat(file); err == nil && info.ModTime().After(p.Start.Add(time.Second)) {
		return text, errors.New("it changed after it had started")
	}
	text, err = readText(archive.TextScript, file, 0, script.MaxSize)
	text.Path = name
	return text, err
}
