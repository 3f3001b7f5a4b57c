// Package spool is a node's private directory, where a job's records wait for
// the epilog and sealed objects wait for the store. It is root's alone, and
// empty when there is nothing to do.
package spool

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// Spool is this host's share of a spool directory. Names carry the host, so
// that diskless nodes can share one.
type Spool struct {
	dir, host string
}

// At returns the spool in dir, which need not exist.
func At(dir string) Spool {
	host, _ := os.Hostname()
	host, _, _ = strings.Cut(host, ".")
	return Spool{dir: dir, host: host}
}

// The kinds of directory in a spool.
const (
	jobKind    = "job"
	outboxKind = "out"
)

func (s Spool) path(kind, name string) string { return filepath.Join(s.dir, kind+"."+s.host+"."+name) }

// list returns this host's directories of one kind.
func (s Spool) list(kind string) (dirs []string, err error) {
	if err := s.Check(); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(s.dir)
	for _, e := range entries {
		if dir := filepath.Join(s.dir, e.Name()); strings.HasPrefix(dir, s.path(kind, "")) {
			dirs = append(dirs, dir)
		}
	}
	return dirs, err
}

func (s Spool) make() error {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return fmt.Errorf("spool: %w", err)
	}
	return s.Check()
}

// Check fails if the spool is missing, or if anyone else could plant files in it.
func (s Spool) Check() error {
	info, err := os.Stat(s.dir)
	if err != nil {
		return fmt.Errorf("spool: %w", err)
	}
	owner := int(info.Sys().(*syscall.Stat_t).Uid)
	switch {
	case owner == 0 && os.Geteuid() != 0:
		return fmt.Errorf("spool %s is root's; run this as root", s.dir)
	case owner != os.Geteuid() || info.Mode()&0o022 != 0:
		return fmt.Errorf("spool %s has owner %d and mode %04o; it must be root's, with mode 0700",
			s.dir, owner, info.Mode().Perm())
	}
	return nil
}
