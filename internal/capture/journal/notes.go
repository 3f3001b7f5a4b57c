package journal

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// WriteNote saves a value as JSON in a job's directory, for the job's other processes on the node.
func WriteNote(dir, name string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, name), data, 0o600)
}

// ReadNote reads a file of JSON in a job's directory.
func ReadNote(dir, name string, value any) error {
	data, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		return err
	}
	return json.Unmarshal(data, value)
}

const unrecordedName = "unrecorded"

// NoteUnrecorded says why the recorder does not see a step, and which setting
// would change that, if any. Only a job's first note is kept.
func NoteUnrecorded(dir, message, setting string) error {
	f, err := os.OpenFile(filepath.Join(dir, unrecordedName), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	_, err = f.WriteString(setting + "\n" + message)
	return errors.Join(err, f.Close())
}

// Unrecorded returns the job's note, or nothing.
func Unrecorded(dir string) (message, setting string) {
	text, err := os.ReadFile(filepath.Join(dir, unrecordedName))
	if err != nil {
		return "", ""
	}
	if setting, message, _ = strings.Cut(string(text), "\n"); message == "" {
		message = "a step was not recorded" // and the spool had no room for the reason
	}
	return message, setting
}
