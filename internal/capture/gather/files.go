//go:build linux

package gather

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/jobcrash/jobcrash/archive"
)

// openRegular opens a regular file. It never blocks on a FIFO. It does not follow
// a link in the last element, because the paths that it is given came from the kernel.
func openRegular(path string, flag int) (*os.File, fs.FileInfo, error) {
	f, err := os.OpenFile(path, flag|syscall.O_NONBLOCK|syscall.O_NOFOLLOW|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = errors.New(path + " is not a regular file")
	}
	if err != nil {
		f.Close()
		return nil, nil, err
	}
	return f, info, nil
}

func ownerOf(info fs.FileInfo) uint32 { return info.Sys().(*syscall.Stat_t).Uid }

// readText reads a file from an offset on. If that is more than limit, it reads
// both ends: the start tells how the job was set up, and the end how it died.
func readText(kind, path string, from, limit int64) (text archive.Text, err error) {
	f, info, err := openRegular(path, os.O_RDONLY)
	if err != nil {
		return text, err
	}
	defer f.Close()
	text = archive.Text{Kind: kind, Path: path, Size: max(info.Size()-from, 0)}
	head, tail := text.Size, int64(0)
	if text.Size > limit {
		head, tail = limit/4, limit-limit/4
	}
	if text.Head, err = io.ReadAll(io.NewSectionReader(f, from, head)); err == nil {
		text.Tail, err = io.ReadAll(io.NewSectionReader(f, from+text.Size-tail, tail))
	}
	return text, err
}

// readProc returns "" for a fact that this kernel does not offer.
func readProc(name string) string {
	data, _ := os.ReadFile("/proc/" + name)
	return strings.TrimSuffix(string(data), "\n")
}

// distinct drops the empty and the repeated paths, and keeps the order of the rest.
func distinct(paths []string) []string {
	seen := map[string]bool{"": true}
	return slices.DeleteFunc(paths, func(path string) (repeated bool) {
		repeated, seen[path] = seen[path], true
		return repeated
	})
}
