package store

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
)

// Only the folders directly in a cluster's folder restrict access. All else is readable by all.
const (
	folderMode fs.FileMode = 0o755
	objectMode fs.FileMode = 0o644
)

// temporaryPrefix starts the name of a file that is being written. No key holds it.
const temporaryPrefix = "~"

func (s fileStore) Put(ctx context.Context, key string, src io.ReaderAt, size int64, sum [32]byte) error {
	for _, path := range pathsOf(key) {
		if err := s.put(ctx, path, src, size, sum); err != nil {
			return err
		}
	}
	return nil
}

func (s fileStore) put(ctx context.Context, key string, src io.ReaderAt, size int64, sum [32]byte) (err error) {
	defer func() { err = s.explain("put", key, err) }()
	if err := checkMounted("/", s.dir); err != nil {
		return err
	}
	if err := makeStoreDir(s.dir); err != nil {
		return err
	}
	p, name, err := s.follow(key, (*openPath).create)
	defer p.close()
	if err == nil {
		err = writeObject(ctx, p.last(), name, src, size, sum)
	}
	if err != nil {
		p.removeEmpty()
		return err
	}
	// The spool deletes a part once Put returns, so every folder of the path must survive a crash.
	for _, folder := range p.folders {
		if err := syncFolder(folder); err != nil {
			return err
		}
	}
	return nil
}

func writeObject(ctx context.Context, folder *os.Root, name string, src io.ReaderAt, size int64, sum [32]byte) error {
	temporary := temporaryPrefix + rand.Text()
	f, err := folder.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	hash := sha256.New()
	err = copySection(ctx, io.MultiWriter(f, hash), paced(src), 0, size)
	if err == nil {
		err = checkSum(hash, sum)
	}
	if err == nil {
		err = errors.Join(f.Chmod(objectMode), f.Sync())
	}
	if err = errors.Join(err, f.Close()); err == nil {
		err = folder.Rename(temporary, name)
	}
	if err != nil {
		_ = folder.Remove(temporary)
	}
	return err
}

// folderAccess returns the owner and mode of a folder named name, depth folders
// below the store's directory. Of the folders in a cluster's, one named by a
// uid is that user's to read, and the rest are private.
func folderAccess(depth int, name string) (owner int, mode fs.FileMode) {
	self := os.Geteuid()
	if depth != 1 {
		return self, folderMode
	}
	if uid, err := strconv.ParseUint(name, 10, 32); err == nil && self == 0 {
		return int(uid), 0o500
	}
	return self, 0o700
}

// create enters a folder, making it if need be. It sets owner and mode every
// time, because the node that made the folder may not have got that far.
func (p *openPath) create(name string) error {
	owner, mode := folderAccess(len(p.names), name)
	if err := p.last().Mkdir(name, mode); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err := p.enter(name); err != nil {
		return err
	}
	f, err := p.last().Open(".")
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if ownerOf(info) != owner {
		if mode == folderMode {
			return nil // it is someone else's to manage, and restricts no access
		}
		if err := f.Chown(owner, -1); err != nil {
			return fmt.Errorf("%w; only root can give a folder to uid %d, and not on an export with root_squash", err, owner)
		}
	}
	if info.Mode().Perm() == mode {
		return nil
	}
	return f.Chmod(mode)
}

// makeStoreDir is os.MkdirAll without the umask.
func makeStoreDir(dir string) error {
	if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makeStoreDir(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, folderMode); errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return os.Chmod(dir, folderMode)
}

func syncFolder(folder *os.Root) error {
	f, err := folder.Open(".")
	if err != nil {
		return err
	}
	defer f.Close()
	// Some network file systems cannot sync a directory.
	if err := f.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}
