//go:build linux

package gather

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/capture/corepipe"
	"github.com/jobcrash/jobcrash/internal/secret"
	"github.com/jobcrash/jobcrash/internal/stack/corefile"
)

// source is where a core lies. A node may have hundreds, so each is open only
// while it is read.
type source struct {
	path string
	info fs.FileInfo
	// systemd means that the file is in systemd-coredump's store, perhaps compressed.
	systemd bool

	piped *corepipe.Entry // set in place of the above
	file  *os.File        // of a piped core
}

// content is an open source.
type content struct {
	io.ReaderAt
	io.Closer
	size int64
	cost int64 // about how much room it will take
}

func (s *source) open() (*content, error) {
	if s.piped != nil {
		r, err := archive.NewReader(s.file, s.piped.Size)
		if err != nil {
			return nil, err
		}
		c, err := archive.OpenCore(r, corepipe.Item)
		if err != nil {
			return nil, err
		}
		return &content{c, io.NopCloser(nil), c.Size(), s.piped.Size}, nil
	}
	f, err := s.openFile()
	if err != nil {
		return nil, err
	}
	if unpack := unpackerOf(s); unpack != nil {
		return openPacked(f, unpack)
	}
	// The kernel makes holes of untouched pages.
	return &content{f, f, s.info.Size(), min(s.info.Size(), s.info.Sys().(*syscall.Stat_t).Blocks*512)}, nil
}

// openFile makes sure that what is sealed is what was matched.
func (s *source) openFile() (*os.File, error) {
	f, info, err := openRegular(s.path)
	if err == nil && !s.is(info) {
		f.Close()
		return nil, errors.New("it was overwritten")
	}
	return f, err
}

func (s *source) is(info fs.FileInfo) bool {
	return os.SameFile(info, s.info) && info.Size() >= s.info.Size() && info.ModTime().Equal(s.info.ModTime())
}

// copyWhole writes the core as it is.
func (s *source) copyWhole(w io.Writer) error {
	if unpack := unpackerOf(s); unpack != nil {
		f, err := s.openFile()
		if err != nil {
			return err
		}
		defer f.Close()
		r, err := unpack(f)
		if err != nil {
			return err
		}
		defer r.Close()
		_, err = io.Copy(w, r)
		return err
	}
	c, err := s.open()
	if err != nil {
		return err
	}
	defer c.Close()
	_, err = io.CopyBuffer(w, io.NewSectionReader(c, 0, c.size), make([]byte, 256<<10))
	return err
}

// readSlim returns the core's slim form, without its secrets.
func (s *source) readSlim(limit int64, secrets *secret.Set) ([]byte, error) {
	c, err := s.open()
	if err != nil {
		return nil, err
	}
	defer c.Close()
	if s.piped != nil && s.piped.Slim {
		return secrets.ScrubSlimCore(io.NewSectionReader(c, 0, c.size), c.size)
	}
	core, err := corefile.Open(c, c.size)
	if err != nil {
		return nil, err
	}
	slim := core.Slim(limit)
	return secrets.ScrubSlimCore(slim, slim.Size)
}

// remove deletes the file, unless another crash has taken its name since.
func (s *source) remove() {
	if now, err := os.Lstat(s.path); err == nil && s.is(now) {
		_ = os.Remove(s.path) // the user's directory may be read-only by now; nothing is lost
	}
}
