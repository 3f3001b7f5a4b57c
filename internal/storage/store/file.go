package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// fileStore keeps each object as a file under a directory that many nodes
// write. Users own folders in it (see folderAccess) and may plant anything
// there, so every access goes through an openPath.
type fileStore struct{ dir string }

func (s fileStore) Get(ctx context.Context, key string, offset, length int64) (_ io.ReadCloser, err error) {
	defer func() { err = s.explain("get", key, err) }()
	p, name, err := s.follow(key, (*openPath).enter)
	defer p.close()
	if isAbsent(err) {
		return nil, fs.ErrNotExist
	}
	if err != nil {
		return nil, err
	}
	// Without O_NONBLOCK, a FIFO would wait for a writer.
	f, err := p.last().OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	info, err := statObject(f)
	if err == nil {
		length, err = rangeLength(offset, length, info.Size())
	}
	if err != nil {
		_ = f.Close()
		return nil, err
	}
	return body{Reader: &exactReader{ctx, io.NewSectionReader(f, offset, length), length}, Closer: f}, nil
}

// statObject refuses what Put cannot have written.
func statObject(f *os.File) (fs.FileInfo, error) {
	info, err := f.Stat()
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fs.ErrNotExist
	case info.Sys().(*syscall.Stat_t).Nlink > 1 && info.Mode().Perm()&0o004 == 0:
		// Where protected_hardlinks is off, users can link what they cannot read.
		return nil, errors.New("it is a hard link to a private file")
	}
	return info, nil
}

func (s fileStore) Delete(_ context.Context, key string) error {
	for _, path := range pathsOf(key) {
		if err := s.remove(path); err != nil {
			return err
		}
	}
	return nil
}

func (s fileStore) remove(key string) (err error) {
	defer func() { err = s.explain("delete", key, err) }()
	p, name, err := s.follow(key, (*openPath).enter)
	defer p.close()
	if err == nil {
		err = p.last().Remove(name)
	}
	// A key that names a folder names no object.
	if err != nil && !isAbsent(err) && !errors.Is(err, syscall.ENOTEMPTY) {
		return err
	}
	p.removeEmpty()
	return nil
}

// isAbsent reports whether err means that no object can be at the path.
func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

func (s fileStore) explain(verb, key string, err error) error {
	if err == nil {
		return nil
	}
	err = fmt.Errorf("%s %s: %w", verb, filepath.Join(s.dir, key), err)
	// NFS answers ESTALE for a folder that another node has removed, and a
	// Delete may remove the empty folder that a Put has just made.
	if errors.Is(err, syscall.ESTALE) || (verb == "put" && errors.Is(err, syscall.ENOENT)) {
		return transientError{err}
	}
	return err
}
