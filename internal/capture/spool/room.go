package spool

import (
	"errors"

	"golang.org/x/sys/unix"
)

// ErrFull means that writing would eat into what the spool leaves free.
var ErrFull = errors.New("the spool's file system is nearly full")

// Purpose says how much of the reserve something may use: the less it takes and
// the more it tells, the later it is refused.
type Purpose uint64

// The purposes, as divisors of the reserve that must stay free.
const (
	ForBulk     Purpose = 1
	ForRecords  Purpose = 2
	ForEvidence Purpose = 4
)

// CheckRoom keeps jobcrash from filling a file system that slurmd probably shares:
// a full one drains the node. The reserve is 1 GiB, or a tenth if that is less.
func CheckRoom(dir string, p Purpose) error {
	var fs unix.Statfs_t
	if err := unix.Statfs(dir, &fs); err != nil {
		return err
	}
	if reserve := min(fs.Blocks/10, (1<<30)/uint64(fs.Bsize)); fs.Bavail < reserve/uint64(p) {
		return ErrFull
	}
	return nil
}
