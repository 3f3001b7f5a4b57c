package journal

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
)

const (
	stepPrefix = "step."
	// droppedName has a byte for each journal that was dropped.
	droppedName = "dropped"
)

// Writer appends to a step's journal. It keeps no descriptor open, because
// Slurm may run each hook with a descriptor table of its own.
type Writer struct{ path string }

// Create starts the journal of a step in its job's directory.
func Create(dir, step string) (*Writer, error) {
	w := &Writer{path: filepath.Join(dir, stepPrefix+step)}
	return w, os.WriteFile(w.path, []byte("\n"), 0o600)
}

// Launch records the step.
func (w *Writer) Launch(l *Launch) error { return w.add(line{Launch: l}) }

// Start records a task's start.
func (w *Writer) Start(s Start) error { return w.add(line{Start: &s}) }

// Exit records a task's exit.
func (w *Writer) Exit(e Exit) error { return w.add(line{Exit: &e}) }

// Memory records the state of the step's memory cgroup, in place of the last.
func (w *Writer) Memory(m Memory) error { return w.add(line{Memory: &m}) }

// Drop removes the journal and counts it.
func (w *Writer) Drop() error {
	return errors.Join(appendTo(filepath.Join(filepath.Dir(w.path), droppedName), []byte{'.'}), os.Remove(w.path))
}

func (w *Writer) add(l line) error {
	data, err := json.Marshal(l)
	if err != nil {
		return err
	}
	return appendTo(w.path, append(data, '\n'))
}

func appendTo(path string, data []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	return errors.Join(err, f.Close())
}
