package spool

import (
	"hash/crc32"
	"os"

	"golang.org/x/sys/unix"

	"github.com/jobcrash/jobcrash/internal/linux/ledger"
)

// The uploader is known by a read lock on one byte of the spool's directory. Unlike
// a file, that leaves nothing behind, and unlike flock it can be tested without
// being taken. Each host that shares the spool has its own byte, beyond the ledger's.
func (s Spool) uploaderLock(kind int16) *unix.Flock_t {
	return &unix.Flock_t{Type: kind, Start: ledger.End + int64(crc32.ChecksumIEEE([]byte(s.host))), Len: 1}
}

// HasUploader reports whether a process holds what LockUploader returns.
func (s Spool) HasUploader() bool {
	dir, err := os.Open(s.dir)
	if err != nil {
		return false
	}
	defer dir.Close()
	lock := s.uploaderLock(unix.F_WRLCK)
	return unix.FcntlFlock(dir.Fd(), unix.F_OFD_GETLK, lock) == nil && lock.Type != unix.F_UNLCK
}

// LockUploader makes the caller this host's one uploader until it closes the
// result. It fails with syscall.EWOULDBLOCK if there is another.
func (s Spool) LockUploader() (*os.File, error) {
	guard, err := s.Lock()
	if err != nil {
		return nil, err
	}
	defer guard.Close()
	if s.HasUploader() {
		return nil, unix.EWOULDBLOCK
	}
	dir, err := os.Open(s.dir)
	if err != nil {
		return nil, err
	}
	if err := unix.FcntlFlock(dir.Fd(), unix.F_OFD_SETLK, s.uploaderLock(unix.F_RDLCK)); err != nil {
		dir.Close()
		return nil, err
	}
	return dir, nil
}
