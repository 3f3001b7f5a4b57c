package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"
)

// trail is the open folders from the store's directory down to an object. Each
// is an os.Root of its own, so no link, however it is swapped in, leads out of
// the folder that holds it.
type trail struct {
	folders []*os.Root
	names   []string // names[i] is the name of folders[i+1]
}

// follow takes step for each folder of key, and returns what follows the last
// slash. Whatever the error, the caller closes the trail.
func (s fileStore) follow(key string, step func(*trail, string) error) (*trail, string, error) {
	t := new(trail)
	top, err := os.OpenRoot(s.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return t, "", fmt.Errorf("the store directory %s does not exist; nothing has been stored yet, its file system is not mounted, or store in the configuration is wrong", s.dir)
	}
	if err != nil {
		// Not wrapped, since callers pass over folders that they may not read.
		return t, "", fmt.Errorf("the store directory is unusable: %s", err.Error())
	}
	t.folders = append(t.folders, top)
	names := strings.Split(key, "/")
	for _, name := range names[:len(names)-1] {
		if err := step(t, name); err != nil {
			return t, "", err
		}
	}
	return t, names[len(names)-1], nil
}

func (t *trail) last() *os.Root { return t.folders[len(t.folders)-1] }

func (t *trail) enter(name string) error {
	info, err := t.last().Lstat(name)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return fmt.Errorf("%s: %w", name, syscall.ENOTDIR)
	}
	// The dot makes os.Root open name as a directory, so that a FIFO put in its
	// place since the Lstat fails rather than blocks.
	folder, err := t.last().OpenRoot(name + "/.")
	if err != nil {
		return err
	}
	t.folders, t.names = append(t.folders, folder), append(t.names, name)
	return nil
}

// leave steps back, and returns the name of the folder that it left.
func (t *trail) leave() string {
	name := t.names[len(t.names)-1]
	_ = t.last().Close()
	t.folders, t.names = t.folders[:len(t.folders)-1], t.names[:len(t.names)-1]
	return name
}

// removeEmpty removes the trail's empty folders, since in S3 a folder exists
// only while it holds an object.
func (t *trail) removeEmpty() {
	for len(t.names) > 0 {
		if name := t.leave(); t.last().Remove(name) != nil {
			return
		}
	}
}

func (t *trail) close() {
	for _, folder := range t.folders {
		_ = folder.Close()
	}
}
