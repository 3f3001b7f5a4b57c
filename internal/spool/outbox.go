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

// The files of an outbox that are not sealed objects.
const (
	recordsName  = "records"
	sendLockName = "send.lock"
)

// Outbox holds what one epilog gathers, until the store has it all. Whoever
// fills it holds a lock on its directory.
type Outbox struct {
	Dir    string
	sealed int
}

// Claim makes an outbox and moves a job's records into it, so that a requeued
// job starts afresh. The outbox is being filled for as long as lock, or a
// descriptor inherited from it, is open.
func (s Spool) Claim(job uint32, name string) (box *Outbox, lock *os.File, err error) {
	if err := s.make(); err != nil {
		return nil, nil, err
	}
	// Until it is locked, it has a name that no uploader looks at.
	unlocked, err := os.MkdirTemp(s.dir, "new."+s.host+".")
	if err != nil {
		return nil, nil, err
	}
	box = &Outbox{Dir: filepath.Join(s.dir, s.outboxPrefix()+name)}
	if lock, err = lockFile(unlocked, os.O_RDONLY, 0); err == nil {
		err = os.Rename(unlocked, box.Dir)
	}
	if err != nil {
		lock.Close()
		return nil, nil, errors.Join(err, os.Remove(unlocked))
	}
	if err := os.Rename(s.JobDir(job), box.Records()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		lock.Close()
		return nil, nil, err
	}
	return box, lock, nil
}

func (s Spool) outboxPrefix() string { return "out." + s.host + "." }

// Outboxes lists this host's outboxes.
func (s Spool) Outboxes() ([]*Outbox, error) {
	if err := s.Check(); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(s.dir)
	var boxes []*Outbox
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), s.outboxPrefix()) {
			boxes = append(boxes, &Outbox{Dir: filepath.Join(s.dir, e.Name())})
		}
	}
	return boxes, err
}

// Records is where the job's records are once claimed.
func (b *Outbox) Records() string { return filepath.Join(b.Dir, recordsName) }

// LockSending makes the caller the outbox's only sender until it closes the
// result. Without wait, it fails with syscall.EWOULDBLOCK if there is another.
func (b *Outbox) LockSending(wait bool) (*os.File, error) {
	how := syscall.LOCK_NB
	if wait {
		how = 0
	}
	return lockFile(filepath.Join(b.Dir, sendLockName), os.O_RDWR|os.O_CREATE, how)
}

// RemoveIfDone removes the outbox if nobody is filling it and nothing is left.
func (b *Outbox) RemoveIfDone() error {
	lock, err := lockFile(b.Dir, os.O_RDONLY, syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) || errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer lock.Close()
	if left, err := b.Sealed(); err != nil || len(left) > 0 {
		return err
	}
	if _, err := os.Stat(b.Records()); err == nil {
		return fmt.Errorf("gathering was interrupted; what the job left is kept in %s", b.Records())
	}
	return os.RemoveAll(b.Dir)
}

func lockFile(path string, flag, how int) (*os.File, error) {
	f, err := os.OpenFile(path, flag, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|how); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}
