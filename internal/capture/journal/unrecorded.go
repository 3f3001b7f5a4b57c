package journal

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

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
