package journal

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Job is all that a job's journals say on one node.
type Job struct {
	Steps    []Step   // in the order they started
	Dropped  int      // steps that succeeded and were only counted
	Problems []string // why a journal is incomplete
}

// Read reads the journals in a job's directory. A job that ran no step on the
// node has none.
func Read(dir string) Job {
	var job Job
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		job.Problems = append(job.Problems, err.Error())
	}
	for _, e := range entries {
		name, ok := strings.CutPrefix(e.Name(), stepPrefix)
		if !ok {
			continue
		}
		step, err := readStep(filepath.Join(dir, e.Name()))
		if err != nil {
			job.Problems = append(job.Problems, fmt.Sprintf("the record of step %s is incomplete: %v", name, err))
		}
		if step.Step != "" {
			job.Steps = append(job.Steps, step)
		}
	}
	if info, err := os.Stat(filepath.Join(dir, droppedName)); err == nil {
		job.Dropped = int(info.Size())
	}
	slices.SortFunc(job.Steps, func(a, b Step) int { return a.Time.Compare(b.Time) })
	return job
}

func readStep(path string) (step Step, err error) {
	f, err := os.Open(path)
	if err != nil {
		return step, err
	}
	defer f.Close()
	places := map[int]int{}
	for lines := json.NewDecoder(f); ; {
		var l line
		switch err := lines.Decode(&l); {
		case err == io.EOF && step.Step == "":
			return step, errors.New("it ended before it started a task")
		case err == io.EOF:
			return step, nil
		case err != nil:
			return step, err
		case l.Launch != nil:
			step.Launch = *l.Launch
		case l.Start != nil:
			places[l.Start.Task] = len(step.Tasks)
			step.Tasks = append(step.Tasks, Task{Start: *l.Start})
		case l.Memory != nil:
			step.Memory = *l.Memory
		case l.Exit != nil:
			if i, ok := places[l.Exit.Task]; ok {
				step.Tasks[i].Exit = l.Exit
			}
		}
	}
}
