package spool

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// recordsName is a directory, as the lanes are. Only directories are locked: NFS does that
// on the host alone, and would not remove an outbox while a file in it is open.
const recordsName = "records"

// A Lane is the share of an outbox's objects that one process sends at a time, named by
// the directory that is locked. Evidence has its own, so that it never waits for bulk.
type Lane string

// The lanes.
const (
	EvidenceLane Lane = "evidence.lock"
	BulkLane     Lane = "send.lock"
)

// Outbox holds what one epilog gathers, until the store has it all. Whoever
// fills it holds a lock on its directory.
type Outbox struct {
	Dir  string
	next int // the number of the object that was sealed last
}

// Claim makes an outbox and moves a job's records into it, so that a requeued
// job starts afresh.
func (s Spool) Claim(job uint32, ended time.Time) (box *Outbox, lock *os.File, err error) {
	if box, lock, err = s.NewOutbox(job, ended); err != nil {
		return nil, nil, err
	}
	if err := os.Rename(s.JobDir(job), box.Records()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		lock.Close()
		return nil, nil, err
	}
	return box, lock, nil
}

// NewOutbox makes an empty outbox. It is being filled for as long as lock, or a
// descriptor inherited from it, is open.
func (s Spool) NewOutbox(job uint32, ended time.Time) (box *Outbox, lock *os.File, err error) {
	if err := s.make(); err != nil {
		return nil, nil, err
	}
	box = &Outbox{Dir: s.path(outboxKind, strconv.Itoa(int(job))+"."+strconv.FormatInt(ended.UnixNano(), 10))}
	// Until the outbox is locked, an uploader may remove it as empty.
	for range 100 {
		if err = os.MkdirAll(box.Dir, 0o700); err != nil {
			break
		}
		if lock, err = lockDir(box.Dir, 0); err == nil {
			if _, err = os.Stat(box.Dir); err == nil {
				break
			}
			lock.Close()
		}
	}
	if err != nil {
		return nil, nil, err
	}
	for _, lane := range []Lane{EvidenceLane, BulkLane} {
		_ = os.Mkdir(box.laneDir(lane), 0o700) // now, since a full disk must not stop the sender
	}
	return box, lock, nil
}

// Outboxes lists this host's outboxes.
func (s Spool) Outboxes() ([]*Outbox, error) {
	dirs, err := s.list(outboxKind)
	boxes := make([]*Outbox, len(dirs))
	for i, dir := range dirs {
		boxes[i] = &Outbox{Dir: dir}
	}
	return boxes, err
}

// Ended returns when the outbox's job left the node.
func (b *Outbox) Ended() time.Time {
	nanoseconds, _ := strconv.ParseInt(b.Dir[strings.LastIndexByte(b.Dir, '.')+1:], 10, 64) // NewOutbox wrote it
	return time.Unix(0, nanoseconds)
}

// Records is where the job's records are once claimed, until they are gathered.
func (b *Outbox) Records() string { return filepath.Join(b.Dir, recordsName) }

// LockFilling makes the caller the one who fills the outbox, until it closes the
// result. It fails with syscall.EWOULDBLOCK if there is another.
func (b *Outbox) LockFilling() (*os.File, error) {
	return lockDir(b.Dir, syscall.LOCK_NB)
}

// LockSending makes the caller a lane's only sender until it closes the
// result. Without wait, it fails with syscall.EWOULDBLOCK if there is another.
func (b *Outbox) LockSending(lane Lane, wait bool) (*os.File, error) {
	how := syscall.LOCK_NB
	if wait {
		how = 0
	}
	if err := os.Mkdir(b.laneDir(lane), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return lockDir(b.laneDir(lane), how)
}

func (b *Outbox) laneDir(lane Lane) string { return filepath.Join(b.Dir, string(lane)) }

// LockAll keeps anybody else from filling or sending the outbox until unlock is called.
// It fails with syscall.EWOULDBLOCK if somebody does.
func (b *Outbox) LockAll() (unlock func(), err error) {
	bulk, bulkErr := b.LockSending(BulkLane, false)
	evidence, evidenceErr := b.LockSending(EvidenceLane, false)
	filling, fillingErr := b.LockFilling()
	unlock = func() { _ = errors.Join(filling.Close(), evidence.Close(), bulk.Close()) } // nothing was written
	if err = errors.Join(bulkErr, evidenceErr, fillingErr); err != nil {
		unlock()
	}
	return unlock, err
}

// IsIdle reports whether the outbox exists, and nobody is filling or sending it.
func (b *Outbox) IsIdle() bool {
	unlock, err := b.LockAll()
	if err == nil {
		unlock()
	}
	return !IsTaken(err)
}

// IsTaken reports whether err only means that another process has the outbox, or
// has finished it.
func IsTaken(err error) bool {
	return errors.Is(err, syscall.EWOULDBLOCK) || errors.Is(err, fs.ErrNotExist)
}

// RemoveIfDone removes the outbox if nothing is left in it to gather or to send.
func (b *Outbox) RemoveIfDone() error {
	lock, err := b.LockFilling()
	if IsTaken(err) {
		return nil
	} else if err != nil {
		return err
	}
	defer lock.Close()
	if left, err := b.Sealed(); IsTaken(err) {
		return nil
	} else if err != nil || len(left) > 0 {
		return err
	}
	if _, err := os.Stat(b.Records()); err == nil {
		return nil
	}
	return b.Remove()
}

// Remove deletes the outbox, whatever it holds.
func (b *Outbox) Remove() error {
	err := os.RemoveAll(b.Dir)
	// Each sender that comes meanwhile makes the lanes' directories again.
	for tries := 0; tries < 100 && errors.Is(err, syscall.ENOTEMPTY); tries++ {
		err = os.RemoveAll(b.Dir)
	}
	return err
}

// Lock keeps other processes of this host that call it waiting until the result is closed.
func (s Spool) Lock() (*os.File, error) {
	if err := s.make(); err != nil {
		return nil, err
	}
	return lockDir(s.dir, 0)
}

func lockDir(path string, how int) (*os.File, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|how); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}
