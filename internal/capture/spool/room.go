package spool

import "golang.org/x/sys/unix"

// LimitError says that a limit kept something out of the spool, and which setting would lift it.
type LimitError struct{ Setting, Reason string }

func (e *LimitError) Error() string { return e.Reason }

// Purpose says how much of the reserve a write may use. Data that is smaller and
// more useful is refused later.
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
		return &LimitError{"spool", "the spool's file system is nearly full"}
	}
	return nil
}
