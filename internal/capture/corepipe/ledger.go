//go:build linux

package corepipe

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const (
	dirName    = "cores"
	ledgerName = "ledger"
	// MaxCores bounds the cores of a job on a node, for each of which the epilog
	// needs a descriptor.
	MaxCores = 512
)

// Entry is one core of a job.
type Entry struct {
	Number    int
	PID       int
	Step      string
	Time      time.Time
	Signature string
	Claimed   int64 // of the node's limit
	Whole     bool  // it has one of its signature's places

	File string // "" if nothing is kept
	Size int64
	Slim bool
	Cut  Cut
	Done bool
}

func claimed(entries []Entry) (size int64) {
	for _, e := range entries {
		size += e.Claimed
	}
	return size
}

// ledger is how the handlers of one job share its limits. Each appends its entry
// whenever that changes, under a lock. All is reached through descriptors, since
// the epilog may move the job's directory meanwhile.
type ledger struct {
	dir  *os.Root
	file *os.File
	busy *os.File // each handler at work has a shared lock on it
}

func joinLedger(jobDir string) (*ledger, error) {
	if err := os.Mkdir(filepath.Join(jobDir, dirName), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	l, err := openLedger(jobDir)
	if err != nil {
		return nil, err
	}
	return l, lock(l.busy, unix.LOCK_SH)
}

func openLedger(jobDir string) (*ledger, error) {
	dir, err := os.OpenRoot(filepath.Join(jobDir, dirName))
	if err != nil {
		return nil, err
	}
	l := &ledger{dir: dir}
	if l.busy, err = dir.Open("."); err == nil {
		l.file, err = dir.OpenFile(ledgerName, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	}
	if err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func (l *ledger) close() {
	l.file.Close()
	l.busy.Close()
	l.dir.Close()
}

func lock(f *os.File, how int) error {
	for {
		if err := unix.Flock(int(f.Fd()), how); err != unix.EINTR {
			return err
		}
	}
}

// awaitOthers returns when no other handler is at work, or at the deadline.
func (l *ledger) awaitOthers(deadline time.Time) {
	_ = lock(l.busy, unix.LOCK_UN) // it cannot fail on an open file
	for lock(l.busy, unix.LOCK_EX|unix.LOCK_NB) == unix.EWOULDBLOCK && time.Now().Before(deadline) {
		time.Sleep(50 * time.Millisecond)
	}
	_ = lock(l.busy, unix.LOCK_UN)
}

// entries returns the latest of each, in order of their numbers.
func (l *ledger) entries() (entries []Entry, err error) {
	text, err := l.dir.ReadFile(ledgerName)
	for line := range bytes.Lines(text) {
		var e Entry
		switch {
		case json.Unmarshal(line, &e) != nil: // a full disk cut it
		case e.Number == len(entries):
			entries = append(entries, e)
		case e.Number < len(entries):
			entries[e.Number] = e
		}
	}
	return entries, err
}

// update records own, unless change, which may alter it, fails.
func (l *ledger) update(own *Entry, change func(others []Entry) error) error {
	if err := lock(l.file, unix.LOCK_EX); err != nil {
		return err
	}
	defer func() { _ = lock(l.file, unix.LOCK_UN) }()
	if change != nil {
		entries, err := l.entries()
		if err == nil {
			err = change(slices.DeleteFunc(entries, func(e Entry) bool { return e.Number == own.Number }))
		}
		if err != nil {
			return err
		}
	}
	line, err := json.Marshal(own)
	if err == nil {
		_, err = l.file.Write(append([]byte("\n"), line...))
	}
	return err
}

var errTooMany = errors.New("too many cores")

// admit numbers a new entry. The first beyond MaxCores is recorded as the one
// that says so.
func (l *ledger) admit(e *Entry) (admitted bool, err error) {
	e.Number = -1
	err = l.update(e, func(others []Entry) error {
		if e.Number = len(others); e.Number > MaxCores {
			return errTooMany
		} else if e.Number == MaxCores {
			e.Done, e.Cut.Reason = true, "the job has too many on this node, and no later one was kept either"
		}
		return nil
	})
	if errors.Is(err, errTooMany) {
		return false, nil
	}
	return err == nil && !e.Done, err
}

// Collect returns a job's cores, once those being written are done or the timeout has
// passed, and a read-only file for each entry that has a File.
func Collect(jobDir string, timeout time.Duration) (entries []Entry, files []*os.File, err error) {
	l, err := openLedger(jobDir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil
	} else if err != nil {
		return nil, nil, err
	}
	defer l.close()
	l.awaitOthers(time.Now().Add(timeout))
	entries, err = l.entries()
	for i := range entries {
		e := &entries[i]
		if !e.Done {
			e.Cut = Cut{Reason: "its handler had not finished when the job was gathered"}
		}
		if e.File == "" {
			continue
		}
		if f, err := l.dir.Open(e.File); err != nil {
			e.File, e.Cut = "", Cut{Reason: err.Error()}
		} else {
			files = append(files, f)
		}
	}
	return entries, files, err
}
