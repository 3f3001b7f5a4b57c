//go:build linux

package gather

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"
)

// maxDirEntries bounds the names looked at in one directory.
const maxDirEntries = 2_000_000

var errTooManyFiles = errors.New("it holds too many files")

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)

// coreGlob turns a file core_pattern into a glob that matches whatever the
// kernel may have made of it for this user on this host.
func coreGlob(pattern string, usesPID bool, uid, hostname string) string {
	var glob strings.Builder
	for i := 0; i < len(pattern); i++ {
		if pattern[i] != '%' {
			glob.WriteString(globEscaper.Replace(pattern[i : i+1]))
			continue
		}
		if i++; i == len(pattern) {
			break
		}
		switch pattern[i] {
		case '%':
			glob.WriteByte('%')
		case 'u':
			glob.WriteString(uid)
		case 'h':
			glob.WriteString(globEscaper.Replace(hostname))
		default:
			usesPID = usesPID && pattern[i] != 'p'
			glob.WriteByte('*')
		}
	}
	if usesPID {
		glob.WriteString(".*")
	}
	return glob.String()
}

// expand calls found with each path below dir that may match the glob's
// elements. Unlike filepath.Glob it holds no directory's listing in memory, and
// reports the directories that it cannot read.
func expand(dir string, elements []string, found func(string), failed func(dir string, err error)) {
	if len(elements) == 0 {
		found(dir)
		return
	}
	if !strings.ContainsAny(elements[0], `*\`) {
		expand(path.Join(dir, elements[0]), elements[1:], found, failed)
		return
	}
	d, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err == nil {
		defer d.Close()
	}
	for seen := 0; err == nil; {
		var names []string
		names, err = d.Readdirnames(4096)
		for _, name := range names {
			if ok, _ := path.Match(elements[0], name); ok {
				expand(path.Join(dir, name), elements[1:], found, failed)
			}
		}
		if seen += len(names); seen > maxDirEntries {
			err = errTooManyFiles
		}
	}
	if err != io.EOF && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		failed(dir, err)
	}
}
