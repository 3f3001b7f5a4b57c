package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"
)

// openPath is the open folders from the store's directory down to an object. Each
// is an os.Root of its own, so no link, however it is swapped in, leads out of
// the folder that holds it.
type openPath struct {
	folders []*os.Root
	names   []string // names[i] is the name of folders[i+1]
}

// follow takes step for each folder of key, and returns what follows the last
// slash. Whatever the error, the caller closes the path.
func (s fileStore) follow(key string, step func(*openPath, string) error) (*openPath, string, error) {
	p := new(openPath)
	top, err := os.OpenRoot(s.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return p, "", fmt.Errorf("the store directory %s does not exist; nothing has been stored yet, its file system is not mounted, or store in the configuration is wrong", s.dir)
	}
	if err != nil {
		// Not wrapped, since callers pass over folders that they may not read.
		return p, "", fmt.Errorf("the store directory is unusable: %s", err.Error())
	}
	p.folders = append(p.folders, top)
	names := strings.Split(key, "/")
	for _, name := range names[:len(names)-1] {
		if err := step(p, name); err != nil {
			return p, "", err
		}
	}
	return p, names[len(names)-1], nil
}

func (p *openPath) last() *os.Root { return p.folders[len(p.folders)-1] }

func (p *openPath) enter(name string) error {
	info, err := p.last().Lstat(name)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return fmt.Errorf("%s: %w", name, syscall.ENOTDIR)
	}
	// The dot makes os.Root open name as a directory, so that a FIFO put in its
	// place since the Lstat fails rather than blocks.
	folder, err := p.last().OpenRoot(name + "/.")
	if err != nil {
		return err
	}
	p.folders, p.names = append(p.folders, folder), append(p.names, name)
	return nil
}

// leave steps back, and returns the name of the folder that it left.
func (p *openPath) leave() string {
	name := p.names[len(p.names)-1]
	_ = p.last().Close()
	p.folders, p.names = p.folders[:len(p.folders)-1], p.names[:len(p.names)-1]
	return name
}

// removeEmpty removes the path's empty folders, since in S3 a folder exists
// only while it holds an object.
func (p *openPath) removeEmpty() {
	for len(p.names) > 0 {
		if name := p.leave(); p.last().Remove(name) != nil {
			return
		}
	}
}

func (p *openPath) close() {
	for _, folder := range p.folders {
		_ = folder.Close()
	}
}
