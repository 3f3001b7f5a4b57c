package debugger

import (
	"errors"
	"io"
	"os"
	"strings"
	"syscall"
	"time"
	"unicode/utf8"

	"github.com/jobcrash/jobcrash/internal/output/render"
)

// gdb prints an archive's paths, symbols and arguments as they are. Its own escapes
// cannot be told from theirs, so it writes to a pipe, and none gets through.

const (
	// layoutControls are left as they are.
	layoutControls = "\n\t"
	// editingControls are all that readline needs to edit a command on a dumb terminal.
	editingControls = "\r\b"
)

// speller writes text with what a terminal would act on spelled out.
type speller struct {
	to      io.Writer
	editing bool
	partial []byte // the start of a character
}

func (s *speller) Write(p []byte) (int, error) {
	var out strings.Builder
	text := append(s.partial, p...)
	for utf8.FullRune(text) {
		r, size := utf8.DecodeRune(text)
		switch {
		case r >= ' ' && r <= '~', strings.ContainsRune(layoutControls, r), s.editing && strings.ContainsRune(editingControls, r):
			out.WriteRune(r)
		case s.editing && r == '\a': // readline's bell
		default:
			out.WriteString(render.Line(string(text[:size])))
		}
		text = text[size:]
	}
	s.partial = text
	_, err := io.WriteString(s.to, out.String())
	return len(p), err
}

// output is a pipe from gdb to one of this process's streams.
type output struct {
	gdbEnd, ownEnd *os.File
	copied         chan struct{}
}

func newOutput(to io.Writer, editing bool) (*output, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	o := &output{gdbEnd: w, ownEnd: r, copied: make(chan struct{})}
	go func() {
		defer close(o.copied)
		defer r.Close() // if nobody reads any more, gdb learns it as it would have
		s := &speller{to: to, editing: editing}
		if _, err := io.Copy(s, r); errors.Is(err, os.ErrDeadlineExceeded) {
			_, _ = s.Write(leftIn(r))
		}
		_, _ = io.WriteString(to, render.Line(string(s.partial)))
	}()
	return o, nil
}

// finish returns when all that gdb wrote has been passed on. It does not wait
// for the pipe's end, which something that gdb left running may hold open.
func (o *output) finish() {
	o.gdbEnd.Close()
	_ = o.ownEnd.SetReadDeadline(time.Now()) // it may be closed already
	<-o.copied
}

// leftIn returns what a pipe holds now.
func leftIn(pipe *os.File) []byte {
	data, n := make([]byte, 1<<20), 0
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), data) }) // it does not block
	}
	return data[:max(n, 0)]
}

func isSameFile(a, b *os.File) bool {
	first, _ := a.Stat() // a failure makes them differ
	second, _ := b.Stat()
	return os.SameFile(first, second)
}
