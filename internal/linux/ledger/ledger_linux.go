package ledger

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// Resource is something of which the node has one allowance.
type Resource int64

// The resources.
const (
	Rings Resource = iota
	Recordings
	resources
)

// A lock's offset is the resource, the job and then the amount in KiB.
const (
	amountBits = 29
	jobBits    = 32
	mostKiB    = 1<<amountBits - 1
)

// End is the first offset in the directory that is free for other locks.
const End = int64(resources) << (jobBits + amountBits)

// Account is one job's claim on one resource.
type Account struct {
	// Limit is the node's allowance in bytes.
	Limit int64

	dir         *os.File
	book, start int64
	held        int64 // KiB
}

// Open returns a job's account, which holds nothing yet.
func Open(dir string, r Resource, job uint32, limit int64) (*Account, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	book := int64(r) << (jobBits + amountBits)
	return &Account{Limit: limit, dir: f, book: book, start: book + int64(job)<<amountBits}, nil
}

// Close gives up the claim.
func (a *Account) Close() error { return a.dir.Close() }

// Others returns the bytes that other jobs hold.
func (a *Account) Others() int64 { return a.sum(a.book, a.book+1<<(jobBits+amountBits)) << 10 }

// sum relies on the kernel to name one lock in a range, and then looks on both sides of it.
func (a *Account) sum(from, to int64) int64 {
	lock := unix.Flock_t{Type: unix.F_WRLCK, Start: from, Len: to - from}
	if from >= to || unix.FcntlFlock(a.dir.Fd(), unix.F_OFD_GETLK, &lock) != nil || lock.Type == unix.F_UNLCK || lock.Len == 0 {
		return 0
	}
	return lock.Len + a.sum(from, lock.Start) + a.sum(lock.Start+lock.Len, to)
}

// ErrSpent says that other jobs hold what was asked for.
var ErrSpent = errors.New("the node's other jobs have taken the allowance")

// Claim sets the job's amount. It refuses a rise that would take all jobs together beyond ceiling.
func (a *Account) Claim(amount, ceiling int64) error {
	before, kib := a.held, min((amount+1023)>>10, mostKiB)
	if kib <= before {
		return a.hold(kib)
	}
	if a.Others()+amount > ceiling {
		return ErrSpent
	}
	if err := a.hold(kib); err != nil {
		return err
	}
	// Of two jobs that claim at once, at least one sees the other here.
	if a.Others()+amount > ceiling {
		_ = a.hold(before) // at worst, too much stays claimed
		return ErrSpent
	}
	return nil
}

func (a *Account) hold(kib int64) error {
	lock := unix.Flock_t{Type: unix.F_RDLCK, Start: a.start, Len: kib}
	if kib <= a.held {
		lock = unix.Flock_t{Type: unix.F_UNLCK, Start: a.start + kib, Len: mostKiB + 1 - kib}
	}
	if err := unix.FcntlFlock(a.dir.Fd(), unix.F_OFD_SETLK, &lock); err != nil {
		return fmt.Errorf("lock %s: %w", a.dir.Name(), err)
	}
	a.held = kib
	return nil
}
