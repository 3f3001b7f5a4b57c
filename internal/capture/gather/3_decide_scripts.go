//go:build linux

package gather

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/script"
	"github.com/jobcrash/jobcrash/internal/hpc/shell"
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
