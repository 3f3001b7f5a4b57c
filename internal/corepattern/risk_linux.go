package corepattern

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Safe is a pattern under which no file can be lost.
const Safe = "core.%h.%p.%t"

// maxRiskEntries keeps the look, which a step waits for, short.
const maxRiskEntries = 20_000

// Risk says which file the kernel might replace if a process crashed in dir, or ""
// if there is none. The caller has the user's rights. Cores that were written
// since the given time do not count, as they are the job's or its neighbours'.
// Entering, if not nil, is told of each directory for cores before it is read.
func (f Files) Risk(dir string, since time.Time, entering func(dir string)) (risk string) {
	if f.Unique() {
		return ""
	}
	if path.IsAbs(f.Pattern) {
		dir = "/"
	}
	Search{
		MaxEntries: maxRiskEntries,
		Entering:   entering,
		Found: func(file string) {
			if risk == "" && f.replaceable(file, since) {
				risk = "the kernel could have replaced the file " + path.Base(file)
			}
		},
		Failed: func(dir string, err error) {
			if writable(dir) {
				risk = cmp.Or(risk, fmt.Sprintf("its directory could not be searched for files that the kernel would replace (%v)", err))
			}
		},
	}.Run(dir, f.Glob(0))
	return risk
}

// NeedsSearch reports whether Risk does more than look at one name in the given directory.
func (f Files) NeedsSearch() bool { return !f.Unique() && strings.ContainsAny(f.Glob(0), `/*\`) }

func writable(dir string) bool {
	err := unix.Faccessat2(unix.AT_FDCWD, dir, unix.W_OK, unix.AT_EACCESS)
	return err != unix.EACCES && err != unix.EROFS
}

// replaceable follows the kernel, which unlinks whatever has the name, if the user may.
func (f Files) replaceable(file string, since time.Time) bool {
	info, err := os.Lstat(file)
	if err != nil || info.IsDir() || !writable(path.Dir(file)) {
		return false
	}
	owns := func(info fs.FileInfo) bool { return f.UID == 0 || info.Sys().(*syscall.Stat_t).Uid == f.UID }
	if dir, err := os.Stat(path.Dir(file)); err == nil && dir.Mode()&fs.ModeSticky != 0 && !owns(dir) && !owns(info) {
		return false
	}
	return !info.Mode().IsRegular() || info.ModTime().Before(since) || !isCore(file)
}

func isCore(file string) bool {
	f, err := os.OpenFile(file, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return false
	}
	defer f.Close()
	const typeOffset, typeCore = 16, 4
	var header [typeOffset + 1]byte
	_, err = f.ReadAt(header[:], 0)
	return err == nil && bytes.HasPrefix(header[:], []byte("\x7fELF")) && header[typeOffset] == typeCore
}
