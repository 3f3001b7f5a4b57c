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

// JobDir is where a running job's records are.
func (s Spool) JobDir(job uint32) string {
	return filepath.Join(s.dir, fmt.Sprintf("job.%s.%d", s.host, job))
}

// ownerName is a link whose text is the uid and the boot that a job's records are of.
const ownerName = "owner"

// MakeJobDir makes sure that JobDir exists, and holds nothing of an earlier job
// with that id, whose epilog never ran. It reports whether it found such records.
func (s Spool) MakeJobDir(job, uid uint32) (dir string, stale bool, err error) {
	if err := s.make(); err != nil {
		return "", false, err
	}
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // without it, the uid decides
	dir, owner := s.JobDir(job), fmt.Sprintf("%d %s", uid, strings.TrimSpace(string(boot)))
	if s.owner(job) == owner {
		return dir, false, nil
	}
	if err := CheckRoom(s.dir, ForRecords); err != nil {
		return "", false, fmt.Errorf("spool %s: %w", s.dir, err)
	}
	found := s.owner(job)
	if stale = found != "" && found != owner; stale {
		err = os.RemoveAll(dir)
	}
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err == nil {
		err = os.Symlink(owner, filepath.Join(dir, ownerName))
	}
	if errors.Is(err, fs.ErrExist) {
		err = nil // another step of the job came first
	}
	return dir, stale, err
}

// Disown removes a job's records if they are of another user's job with that id.
func (s Spool) Disown(job, uid uint32) error {
	if owner := s.owner(job); owner != "" && !strings.HasPrefix(owner, fmt.Sprint(uid, " ")) {
		return os.RemoveAll(s.JobDir(job))
	}
	return nil
}

func (s Spool) owner(job uint32) string {
	owner, _ := os.Readlink(filepath.Join(s.JobDir(job), ownerName)) // "" if there are no records
	return owner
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
