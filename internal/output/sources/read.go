package sources

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/base/lazy"
)

const maxFileSize = 8 << 20

// extensions are those of the languages whose frames a stack can have, in lower case.
var extensions = strings.Fields(`
	.c .h .cc .cp .cpp .cxx .c++ .hh .hpp .hxx .h++ .tcc .tpp .txx .ipp .inl .inc .icc .cppm .ixx .s .asm .l .y
	.cu .cuh .hip .cl .ispc .f .for .ftn .fpp .fypp .f77 .f90 .f95 .f03 .f08 .f18 .cuf .fh
	.py .pyx .pxd .pxi .rs .go .jl .r .m .java .scala .d .zig .chpl .upc .adb .ads`)

var pythonLine = lazy.Regexp(`\A#![^\n]*python`)

func isPythonScript(r io.ReaderAt) bool {
	var head [256]byte
	n, _ := r.ReadAt(head[:], 0) // a shorter file gives what it has
	return pythonLine().Match(head[:n])
}

var errNotCode = errors.New("it is no source file")

type file struct {
	path    string // with no link in it
	info    fs.FileInfo
	content []byte
}

// read returns the file at place, if it is code and the guard lets the job have it. What counts is
// the file that links lead to.
func read(place string, w *wanted, g *guard) (*file, error) {
	f, r, err := openRegular(place)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	name := filepath.Base(f.path)
	extension := strings.ToLower(filepath.Ext(name))
	// C++'s own headers have no extension, and neither have commands that are written in Python.
	known := slices.Contains(extensions, extension) || extension == "" && strings.Contains(f.path, "/include/") && isInstalled(f.path)
	switch {
	case strings.HasPrefix(name, "."), !known && (extension != "" || !w.Python || !isPythonScript(r)):
		return nil, errNotCode
	case f.info.Size() > maxFileSize:
		return nil, fmt.Errorf("it is larger than %s", config.Size(maxFileSize))
	}
	if err := g.check(f, w); err != nil {
		return nil, err
	}
	if f.content, err = io.ReadAll(io.LimitReader(r, f.info.Size())); err != nil {
		return nil, err
	}
	if bytes.IndexByte(f.content, 0) >= 0 {
		return nil, errNotCode
	}
	return f, nil
}

// openRegular checks the type before it opens, since opening a device may act and opening a FIFO
// may block, and again afterwards.
func openRegular(path string) (f *file, r *os.File, err error) {
	f = new(file)
	if f.path, err = realPath(path); err == nil {
		f.info, err = os.Lstat(f.path)
	}
	if err == nil && !f.info.Mode().IsRegular() {
		err = errors.New("it is no regular file")
	}
	if err == nil {
		r, err = os.OpenFile(f.path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW|syscall.O_NOCTTY, 0)
	}
	if failure := new(fs.PathError); errors.As(err, &failure) {
		return nil, nil, failure.Err // the caller names the file
	} else if err != nil {
		return nil, nil, err
	}
	if opened, err := r.Stat(); err != nil || !os.SameFile(f.info, opened) {
		r.Close()
		return nil, nil, errors.New("it was replaced as it was opened")
	}
	return f, r, nil
}

func realPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}
