// Package spool is a node's private directory, where a job's records wait for
// the epilog and sealed objects wait for the store. It is root's alone, and
// empty when there is nothing to do.
package spool

import (
	"fmt"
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

// JobDir is where a running job's records are.
func (s Spool) JobDir(job uint32) string {
	return filepath.Join(s.dir, fmt.Sprintf("job.%s.%d", s.host, job))
}

// MakeJobDir makes sure that JobDir exists.
func (s Spool) MakeJobDir(job uint32) (string, error) {
	if err := s.make(); err != nil {
		return "", err
	}
	dir := s.JobDir(job)
	return dir, os.MkdirAll(dir, 0o700)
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
