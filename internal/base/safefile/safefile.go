// Package safefile writes a file whole or not at all. It leaves a FIFO or a
// device in place, and writes into it.
package safefile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// Save gives path the content that fill writes, or leaves it as it was. The
// file is private, since it holds a process's memory.
func Save(path string, fill func(io.Writer) error) (err error) {
	if IsStream(path) {
		f, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(fillBuffered(f, fill), f.Close())
	}
	f, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*.part")
	if failure := new(fs.PathError); errors.As(err, &failure) {
		return fmt.Errorf("cannot write %s: %w", path, failure.Err)
	} else if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			f.Close()
			_ = os.Remove(f.Name()) // the first error is the one to report
		}
	}()
	if err := fillBuffered(f, fill); err != nil {
		return err
	}
	if err := errors.Join(f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}

// IsStream reports whether path is a FIFO, a device or the name of a descriptor,
// which a rename would replace instead of writing to it.
func IsStream(path string) bool {
	info, err := os.Stat(path)
	return err == nil && (!info.Mode().IsRegular() || slices.Contains([]string{"/dev", "/dev/fd", "/proc/self/fd"}, filepath.Dir(path)))
}

func fillBuffered(f *os.File, fill func(io.Writer) error) error {
	w := bufio.NewWriterSize(f, 1<<20)
	if err := fill(w); err != nil {
		return err
	}
	return w.Flush()
}
