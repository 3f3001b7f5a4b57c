package archive

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/klauspost/compress/zip"
)

// maxNesting is how many folders around an unpacked archive are looked through.
const maxNesting = 16

// OpenUnpacked reads an archive that was unpacked into dir, or into the only folder
// in it. It reads just the files that the manifest lists, so others may lie beside
// them. The error wraps ErrNotArchive if there is no sign of an archive.
func OpenUnpacked(dir string) (*Reader, error) {
	dir, err := findUnpacked(dir)
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return newReader(func(name string) (*member, error) {
		info, err := root.Lstat(name)
		if err != nil {
			return nil, err
		} else if !info.Mode().IsRegular() {
			return nil, fmt.Errorf("%w: %q is a link, or no regular file", ErrDamaged, name)
		}
		return &member{source: unpacked{dir, name}, method: zip.Store, stored: uint64(info.Size()), size: uint64(info.Size())}, nil
	})
}

// findUnpacked returns the folder of the manifest.
func findUnpacked(dir string) (string, error) {
	for range maxNesting {
		if _, err := os.Lstat(filepath.Join(dir, manifestName)); !errors.Is(err, fs.ErrNotExist) {
			return dir, err
		}
		if parts, _ := fs.Glob(os.DirFS(dir), PartItem("*").entry(leafPart)); parts != nil { // the pattern is well formed
			return "", fmt.Errorf("%w: it is unpacked, and its %s is missing", ErrDamaged, manifestName)
		}
		entries, err := os.ReadDir(dir)
		if err != nil {
			return "", err
		}
		if entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return isDesktopFile(e.Name()) }); len(entries) != 1 || !entries[0].IsDir() {
			break
		}
		dir = filepath.Join(dir, entries[0].Name())
	}
	return "", fmt.Errorf("%w: it has no %s", ErrNotArchive, manifestName)
}

// unpacked is a file in a folder.
type unpacked struct{ dir, name string }

// ReadAt keeps no descriptor, since a job may have more files than a process may open.
func (u unpacked) ReadAt(p []byte, offset int64) (int, error) {
	f, err := os.OpenInRoot(u.dir, u.name)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	return f.ReadAt(p, offset)
}
