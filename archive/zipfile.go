package archive

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/zip"
)

// NewReader reads the directory and manifest of the archive in r. It may have been
// unpacked and zipped again by any tool, also inside a folder.
func NewReader(r io.ReaderAt, size int64) (*Reader, error) {
	z, err := zip.NewReader(r, size)
	if isBadZip(err) {
		return nil, withoutDirectory(r)
	} else if err != nil {
		return nil, err
	}
	files, err := checkDirectory(z, size)
	if err != nil {
		return nil, err
	}
	top, err := findTop(files)
	if err != nil {
		return nil, err
	}
	a, err := newReader(func(name string) (*member, error) {
		name = path.Join(top, name)
		file := files[name]
		if file == nil {
			return nil, fs.ErrNotExist
		}
		delete(files, name)
		return &member{source: r, zipped: file, method: file.Method, stored: file.CompressedSize64, size: file.UncompressedSize64}, nil
	})
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if !isDesktopFile(name) {
			return nil, fmt.Errorf("%w: %q was added to it; unpack the file and name the folder to read the rest", ErrDamaged, name)
		}
	}
	return a, nil
}

// isBadZip tells a malformed or truncated ZIP file from a failure to read it.
func isBadZip(err error) bool {
	return errors.Is(err, zip.ErrFormat) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF)
}

// withoutDirectory tells a ZIP file that lost its end from any other file.
func withoutDirectory(r io.ReaderAt) error {
	var magic [4]byte
	if n, _ := r.ReadAt(magic[:], 0); string(magic[:n]) == "PK\x03\x04" {
		return fmt.Errorf("%w: its directory is missing or unreadable, so it was probably cut short", ErrDamaged)
	}
	return fmt.Errorf("%w: it is not a ZIP file", ErrNotArchive)
}

// checkDirectory refuses links and bombs before any entry is read. It returns the
// files by their clean names, and leaves out the entries of directories.
func checkDirectory(z *zip.Reader, size int64) (map[string]*zip.File, error) {
	const encrypted = 1
	files := make(map[string]*zip.File, len(z.File))
	left := uint64(size)
	for _, f := range z.File {
		slashed := strings.ReplaceAll(f.Name, `\`, "/") // as some Windows tools write them
		name := path.Clean(slashed)
		switch {
		case f.Mode()&fs.ModeSymlink != 0:
			return nil, fmt.Errorf("%w: %q is a link", ErrDamaged, f.Name)
		case f.Mode().IsDir() || strings.HasSuffix(slashed, "/"):
			continue
		case f.Flags&encrypted != 0:
			return nil, errors.New("it was zipped with a password; unpack it, and name the folder instead")
		case files[name] != nil:
			return nil, fmt.Errorf("%w: %q is in it twice", ErrDamaged, f.Name)
		case f.CompressedSize64 > left:
			return nil, fmt.Errorf("%w: its entries overlap or run past its end", ErrDamaged)
		case expandsTooMuch(f.UncompressedSize64, f.CompressedSize64):
			return nil, fmt.Errorf("%w: %q would expand more than %d-fold, like a decompression bomb",
				ErrLimit, f.Name, MaxExpansion)
		}
		left -= f.CompressedSize64
		files[name] = f
	}
	return files, nil
}

// findTop returns the folder of the manifest.
func findTop(files map[string]*zip.File) (string, error) {
	if files[manifestName] != nil {
		return "", nil
	}
	var tops []string
	hint := ""
	for name := range files {
		if path.Base(name) == manifestName {
			tops = append(tops, path.Dir(name))
		} else if path.Ext(name) == ".zip" {
			hint = ", but holds other ZIP files; unpack it first"
		}
	}
	switch slices.Sort(tops); len(tops) {
	case 0:
		return "", fmt.Errorf("%w: it has no %s%s", ErrNotArchive, manifestName, hint)
	case 1:
		return tops[0], nil
	}
	return "", fmt.Errorf("it holds %d archives, such as %q and %q; unpack it, and name one folder", len(tops), tops[0], tops[1])
}

// isDesktopFile reports whether a desktop leaves files of that name in any folder that it shows or zips.
func isDesktopFile(name string) bool {
	base := path.Base(name)
	return strings.HasPrefix(base, "._") || strings.HasSuffix(base, ":Zone.Identifier") ||
		slices.Contains([]string{".DS_Store", ".localized", "Icon\r", ".directory", "Thumbs.db", "desktop.ini"}, base) ||
		slices.Contains(strings.Split(name, "/"), "__MACOSX")
}
