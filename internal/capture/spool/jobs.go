package spool

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// JobDir is where a running job's records are.
func (s Spool) JobDir(job uint32) string { return s.path(jobKind, fmt.Sprint(job)) }

// JobDirs lists the directories of the jobs that run on this host.
func (s Spool) JobDirs() ([]string, error) { return s.list(jobKind) }

// ownerName is a link whose text is the uid and the boot id that a job's records belong to.
const ownerName = "owner"

func bootID() string {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // without it, the uid decides
	return strings.TrimSpace(string(boot))
}

// MakeJobDir makes sure that JobDir exists, and holds nothing of an earlier job
// with that id, whose epilog never ran. It reports whether it found such records.
func (s Spool) MakeJobDir(job, uid uint32) (dir string, stale bool, err error) {
	if err := s.make(); err != nil {
		return "", false, err
	}
	dir, owner := s.JobDir(job), fmt.Sprintf("%d %s", uid, bootID())
	if ownerOf(dir) == owner {
		return dir, false, nil
	}
	if err := CheckRoom(s.dir, ForRecords); err != nil {
		return "", false, fmt.Errorf("spool %s: %w", s.dir, err)
	}
	found := ownerOf(dir)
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

// Began returns when a job's records were begun, or the present if that is unknown.
func Began(jobDir string) time.Time {
	if info, err := os.Lstat(filepath.Join(jobDir, ownerName)); err == nil {
		return info.ModTime()
	}
	return time.Now()
}

// Disown removes a job's records if they are of another user's job with that id.
func (s Spool) Disown(job, uid uint32) error {
	if owner := ownerOf(s.JobDir(job)); owner != "" && !strings.HasPrefix(owner, fmt.Sprint(uid, " ")) {
		return os.RemoveAll(s.JobDir(job))
	}
	return nil
}

// OfEarlierBoot reports whether the node has restarted since a job's records were begun.
func OfEarlierBoot(jobDir string) bool {
	_, boot, known := strings.Cut(ownerOf(jobDir), " ")
	return known && boot != bootID()
}

func ownerOf(jobDir string) string {
	owner, _ := os.Readlink(filepath.Join(jobDir, ownerName)) // "" if there are no records
	return owner
}
